#include "tests/models/fixtures.h"

#include <algorithm>
#include <cmath>

#include "plait/frontends/data/read.h"
#include "tests/thread_workers.h"

namespace plait::test {

const Dataset& small_fashion() {
  static const Dataset kData = [] {
    Dataset data = read_dataset("/usr/share/datasets/fashion-mnist",
                                {.image_height = 14, .image_width = 14, .parts = Parts::scored});
    const Examples all = data.scored();
    data.train = all.slice(0, 1500);
    data.test = all.slice(1500, 2000);
    return data;
  }();
  return kData;
}

Dataset striped_images(int64_t rows) {
  constexpr int64_t kSide = 16;
  const Examples all{Tensor({rows, kSide, kSide, 3}, DType::uint8).as_pixels(), Tensor({rows}, DType::int64)};
  uint8_t* pixel = all.x.data<uint8_t>();
  for (int64_t row = 0; row < rows; ++row) {
    const Random random = Random(7).fork(row);
    const int64_t label = row % 2;
    all.y.data<int64_t>()[row] = label;
    for (int64_t i = 0; i < kSide * kSide * 3; ++i) {
      const int64_t place = (label == 0 ? i / 3 / kSide : i / 3 % kSide) + random.below(2, 0);
      *pixel++ =
          static_cast<uint8_t>((place % 4 < 2 ? 150 : 0) + (i % 3 == 2 * label ? 40 : 0) + random.below(60, i + 1));
    }
  }
  return {.name = "stripes", .form = Form::images, .train = all, .classes = {"across", "down"}};
}

Dataset blob_table() {
  constexpr int64_t kRows = 300;
  const Examples all{Tensor({kRows, 3}), Tensor({kRows}, DType::int64)};
  for (int64_t i = 0; i < kRows * 3; ++i) {
    const int64_t label = i / 3 % 3;
    all.x.set(i, std::pow(100, i % 3) * (50 + (i % 3 == label ? 8 : 0) + Random(3).normal(i)));
    all.y.set(i / 3, static_cast<double>(label));
  }
  return {.name = "blobs", .form = Form::table, .train = all, .classes = {"a", "b", "c"}};
}

Dataset counting_text() {
  std::string lines;
  for (int line = 0; line < 50; ++line) lines += "one two three four\n";
  return {.name = "counting", .train = {Tensor::view(lines.data(), {std::ssize(lines)}, DType::uint8).clone()}};
}

Tensor normal_tensor(const Dims& dims, uint64_t seed) {
  Tensor tensor(dims);
  init::normal(1)(tensor, Random(seed));
  return tensor;
}

double largest_difference(const Tensor& a, const Tensor& b) {
  EXPECT_EQ(a.size(), b.size());
  double largest = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(a.at(i) - b.at(i));
    if (std::isnan(difference)) return difference;
    largest = std::max(largest, difference);
  }
  return largest;
}

Session test_session() { return {.execution = {.threads = 1}}; }

Result run_named(const std::string& name, const Dataset& data, const Settings& settings, const Session& session) {
  const Recipe* recipe = name == "train" ? &training_recipe() : find_recipe(name);
  if (recipe == nullptr) fail("there is no recipe ", name);
  return run(*recipe, data, settings, session);
}

Result train_saved(const Model& model, const Dataset& data, Settings settings) {
  Session session = test_session();
  session.files.emplace("saved.plait", model);
  settings["model"] = {"saved.plait"};
  return run_named("train", data, settings, session);
}

void expect_same_on_workers(const Recipe& recipe, const Dataset& data, const Settings& settings) {
  const Result alone = run(recipe, data, settings, test_session());
  std::vector<std::optional<Result>> results(3);
  ThreadWorkers::run(3, test_session().execution, [&](const Execution& execution) {
    results[execution.workers->rank()] = run(recipe, data, settings, {.execution = execution});
  });
  const Result& first = results[0].value();
  for (const auto& result : results) EXPECT_EQ(result.value().model.weights(), first.model.weights());
  EXPECT_LT(largest_difference(first.model.weights(), alone.model.weights()), 1e-3);
  EXPECT_EQ(first.pictures.size(), alone.pictures.size());
  for (const auto& [name, value] : alone.metrics) {
    if (std::holds_alternative<std::string>(value) || name == "train_seconds") continue;
    EXPECT_NEAR(first.metric(name), alone.metric(name), 1e-4 * std::abs(alone.metric(name)) + 1e-6) << name;
  }
}

Tensor output_of(const Model& model, const std::string& name, const Tensor& x) {
  return model.eval(model.graph()[name], {{examples_input(model.graph()), x}});
}

const Picture& picture_of(const Result& result, const std::string& name) {
  const auto found = std::ranges::find(result.pictures, name, &Picture::name);
  if (found == result.pictures.end()) fail("there is no picture ", name);
  return *found;
}

}  // namespace plait::test

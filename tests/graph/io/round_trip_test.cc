#include <bit>
#include <cmath>
#include <limits>

#include "plait/graph/autodiff.h"
#include "plait/graph/io/archive.h"
#include "plait/graph/io/dot.h"
#include "plait/graph/io/model_file.h"
#include "plait/graph/op.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"
#include "tests/temporary_folder.h"

namespace plait {
namespace {

const std::string kAwkwardName("a \"b\"\n\xff\0\\", 9);

/// Numbers that text tends to change, and random bit patterns that are not NaN.
template <class T, class Bits>
Tensor awkward_numbers() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> numbers{-T{0}, Limits::infinity(), -Limits::infinity(), Limits::denorm_min(), Limits::min()};
  for (uint64_t i = 0; i < 5000; ++i) {
    const T number = std::bit_cast<T>(static_cast<Bits>(Random(1).bits(i)));
    if (!std::isnan(number)) numbers.push_back(number);
  }
  return Tensor::of({-1}, numbers);
}

class RoundTrip : public testing::TestWithParam<std::string> {
 protected:
  Model reloaded(const Model& model) const {
    save(model, path_);
    return load(path_, {.threads = 1});
  }

  TemporaryFolder folder_;
  std::filesystem::path path_ = folder_ / ("file" + GetParam());
};

TEST_P(RoundTrip, AnArchiveKeepsEveryBit) {
  const Archive archive{
      .tensors = {{"floats", awkward_numbers<float, uint32_t>()},
                  {"doubles", awkward_numbers<double, uint64_t>()},
                  {"nans", Tensor::of<float>({2}, {std::bit_cast<float>(0xffa01234), std::nanf("")})},
                  {"largest", Tensor::of<float>({}, {std::numeric_limits<float>::max()})},
                  {"int64", Tensor::of<int64_t>({2}, {std::numeric_limits<int64_t>::min(), (int64_t{1} << 62) + 1})},
                  {"int32", Tensor::of<int32_t>({1, 1}, {-7})},
                  {kAwkwardName, Tensor::of<uint8_t>({3}, {0, 128, 255})},
                  {"pixels", Tensor::of<uint8_t>({2}, {0, 255}).as_pixels()},
                  {"empty", Tensor({0, 3})},
                  {"undefined", Tensor()}},
      .texts = {{kAwkwardName, kAwkwardName}, {"", ""}}};
  save(archive, path_);
  const Archive loaded = load_archive(path_);
  EXPECT_EQ(loaded.texts, archive.texts);
  for (const auto& [name, tensor] : archive.tensors) EXPECT_EQ(loaded.tensor(name), tensor) << name;
  EXPECT_REFUSED(loaded.text("absent"), "the archive has no 'absent'");
  EXPECT_REFUSED(load(path_), "holds no model");
}

TEST_P(RoundTrip, AModelKeepsAllThatItHas) {
  Graph g;
  const Value x = g.input(kAwkwardName, {batch, 3});
  const Value labels = g.labels("labels");
  const Value hidden = g.name("hidden", tanh(matmul(x, g.parameter("w", {3, 4}, init::glorot))));
  g.loss(softmax_cross_entropy(dropout(hidden, 0.25), labels));
  g.output("first", hidden);
  g.output("second", pad(hidden, {0, 1}, {0, 0}, std::bit_cast<double>(0xfff8000000000123)));
  g.output("slope", grad(g.loss(), x));
  const Model model(g, {.seed = ~uint64_t{0}, .precision = DType::float64});
  model.metadata() = {{"classes", {"", kAwkwardName}}, {"none", {}}};

  const Model loaded = reloaded(model);
  EXPECT_EQ(loaded.weights(), model.weights());
  EXPECT_EQ(loaded.metadata(), model.metadata());
  EXPECT_EQ(loaded.options().seed, model.options().seed);
  EXPECT_EQ(loaded.options().execution.threads, 1);
  EXPECT_EQ(to_dot(loaded.graph()), to_dot(g));

  // The same dropout and the same gradient: training would go on as it was.
  const Feeds feeds{{x, uniform_tensor({5, 3}, Random(1))}, {labels, integer_tensor({5}, Random(2), 0, 4)}};
  const auto train = [&](const Model& m) {
    Graph own = m.graph().clone();
    return Program(m, {own["second"], grad(own.loss(), own["w"])}, {.training = true})(feeds);
  };
  EXPECT_EQ(train(loaded), train(model.clone(loaded.options())));

  const std::string first_bytes = contents_of(path_);
  save(loaded, path_);
  EXPECT_EQ(contents_of(path_), first_bytes);
  EXPECT_REFUSED(load_archive(path_), "not a checkpoint");
}

TEST_P(RoundTrip, WeightsKeepEveryBit) {
  const Tensor numbers = awkward_numbers<float, uint32_t>();
  Graph g;
  g.parameter("w", Shape(numbers.dims()), init::from(numbers));
  g.parameter("nan", {}, init::from(Tensor::of<float>({}, {std::bit_cast<float>(0x7fa00001)})));
  const Model model(g);
  EXPECT_EQ(reloaded(model).weights(), model.weights());
}

TEST_P(RoundTrip, AModelLoadsFromABufferThatItDoesNotKeep) {
  Graph g;
  g.output("y", -g.parameter("w", {5}, init::normal(1)));
  const Model model(g);
  save(model, path_);
  std::string bytes = contents_of(path_);
  const Model loaded = load(std::as_bytes(std::span(bytes)));
  std::ranges::fill(bytes, 0);
  EXPECT_EQ(loaded.eval(loaded.graph()["y"]), model.eval(g["y"]));
}

TEST_P(RoundTrip, ALoadedGraphHoldsNoWeightsOfItsOwn) {
  Graph g;
  g.parameter("w", {5}, init::normal(1));
  const Model loaded = reloaded(Model(g));
  EXPECT_EQ(Model(loaded.graph(), {.seed = 9}).weights(), Model(g).weights());
  loaded.weights().set(0, 7);
  EXPECT_EQ(Model(loaded.graph()).weights(), loaded.weights());
}

TEST_P(RoundTrip, NodesThatWereBuiltForEvalAreNotSaved) {
  Graph g;
  const Value w = g.parameter("w", {5}, init::normal(1));
  const Model model(g);
  for (int i = 0; i < 3; ++i) model.eval(mean(w));
  EXPECT_EQ(reloaded(model).graph().size(), 1);
}

TEST_P(RoundTrip, AUsersOpStaysApartFromTheBuiltInOfItsName) {
  const ElementwiseOp own("negate", 1, scalar_loops<1, [](auto x) { return x + 100; }>, nullptr);
  Graph g;
  g.output("y", apply(own, -g.parameter("w", {}, init::constant(1))));
  const Model loaded = reloaded(Model(g));
  EXPECT_EQ(loaded.eval(loaded.graph()["y"]).item(), 99);
}

TEST_P(RoundTrip, AParameterMayFollowTheBatch) {
  Graph g;
  g.parameter("codes", {batch, 2}, init::normal(1));
  const Model model(g, {.rows = 3});
  EXPECT_EQ(reloaded(model)["codes"], model["codes"]);
}

TEST_P(RoundTrip, ALongChainNeedsNoRecursion) {
  Graph g;
  Value y = g.input("x", {batch});
  for (int i = 0; i < 20'000; ++i) y = -y;
  EXPECT_EQ(reloaded(Model(g)).graph().size(), g.size());
}

INSTANTIATE_TEST_SUITE_P(Forms, RoundTrip, testing::Values(".plait", ".txtpb"));

}  // namespace
}  // namespace plait

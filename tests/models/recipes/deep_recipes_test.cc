#include <cmath>
#include <numbers>

#include "plait/models/generated/synthetic.h"
#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// The model that a recipe starts from, with its default sizes.
Model untrained(const std::string& name, const Dataset& data, Settings settings) {
  settings.insert({{"rate", {"0"}}, {"iterations", {"1"}}, {"batch", {"2"}}});
  Session session = test_session();
  std::optional<Model> saved;
  session.save_model = [&](const Model& model) {
    saved = model;
    throw Interrupted("the scores are not needed");
  };
  EXPECT_THROW(run_named(name, data, settings, session), Interrupted);
  return saved.value();
}

int64_t parameter_count(const Model& model) {
  int64_t count = 0;
  for (const Value& parameter : model.parameters()) count += model[parameter].size();
  return count;
}

double deviation_of(const Tensor& values) {
  return evaluate([](const Value& x) { return sqrt(mean(square(x))); }, values).item();
}

TEST(DeepRecipes, HaveTheSizesAndFirstWeightsOfPyTorchsModules) {
  Dataset images = small_fashion();
  images.train = images.train.slice(0, 4);
  images.test = {images.test.slice(0, 2)};
  const Model resnet = untrained("resnet", images, {});
  EXPECT_EQ(parameter_count(resnet), 77'754);
  // Rows of 14 pixels.
  const Model recurrent = untrained("row-lstm", images, {});
  EXPECT_EQ(parameter_count(recurrent), 4 * 128 * (14 + 128 + 2) + 4 * 128 * (128 + 128 + 2) + 1290);
  EXPECT_NEAR(deviation_of(recurrent["lstm1.bias"]), 1 / std::sqrt(3 * 128), 0.005);

  // The text has 11 different bytes.
  const Model gpt = untrained("char-gpt", counting_text(), {});
  EXPECT_EQ(parameter_count(gpt), 11 * 128 + 64 * 128 + 4 * 198'272 + 256 + 129 * 11);
  EXPECT_NEAR(deviation_of(gpt["letters.weights"]), 0.02, 0.002);
  EXPECT_NEAR(deviation_of(gpt["block1.expand.bias"]), 1 / std::sqrt(3 * 128), 0.005);
  EXPECT_NEAR(deviation_of(gpt["block1.contract.weights"]), 1 / std::sqrt(3 * 512), 0.001);
}

TEST(DeepRecipes, TheWorstMistakeComesFirst) {
  Dataset images = striped_images(40);
  images.test = striped_images(10).train;
  images.test.y.set(7, 0);
  const Result result =
      run_named("row-lstm", images,
                {{"hidden", {"4"}}, {"layers", {"1"}}, {"batch", {"10"}}, {"rate", {"0.03"}}, {"epochs", {"10"}}});
  const Picture& mistakes = picture_of(result, "mistakes");
  EXPECT_THAT(mistakes.caption, testing::EndsWith("took across for down"));
  EXPECT_EQ(std::get<Mosaic>(mistakes.content).tiles, images.test.x.slice(7, 8).to_real());
}

TEST(DeepRecipes, TheVaesLossIsTheNegativeBound) {
  const Model vae = untrained("vae", striped_images(10), {{"hidden", {"3"}}, {"codes", {"2"}}});
  // With zero weights, every code is N(1, e²) and every pixel's logit is 0.
  vae.weights().copy_from(Tensor(vae.weights().dims()));
  vae["encoder2.bias"].copy_from(Tensor::of<float>({4}, {1, 1, 2, 2}));
  const double divergence = (1 + std::exp(2) - 2 - 1) / 2;
  EXPECT_NEAR(score(vae, striped_images(5).train).loss, 16 * 16 * 3 * std::numbers::ln2 + 2 * divergence, 1e-2);
}

TEST(Burgers, TheQuadratureObeysTheEquationAndItsConditions) {
  constexpr double kStep = 1e-5;
  const auto u = burgers_solution;
  for (const double x : {-0.7, -0.01, 0.003, 0.4}) {
    EXPECT_NEAR(u(x, 0), -std::sin(std::numbers::pi * x), 1e-12);
    for (const double t : {0.1, 0.5, 0.99}) {
      const double u_t = (u(x, t + kStep) - u(x, t - kStep)) / (2 * kStep);
      const double u_x = (u(x + kStep, t) - u(x - kStep, t)) / (2 * kStep);
      const double u_xx = (u(x + kStep, t) - 2 * u(x, t) + u(x - kStep, t)) / (kStep * kStep);
      EXPECT_NEAR(u_t + u(x, t) * u_x, kBurgersViscosity * u_xx, 1e-3) << x << ", " << t;
      EXPECT_NEAR(u(1, t), 0, 1e-12);
    }
  }
}

TEST(Burgers, TheLossHasTheResidualOfTheEquation) {
  const Dataset exact = solution_on_grid("a point", Tensor({1}), Tensor({1}), Tensor::full({1, 1}, 1));
  const Model model =
      run_named("burgers", exact, {{"layers", {"2"}}, {"hidden", {"3"}}, {"points", {"9"}}, {"iterations", {"2"}}})
          .model;
  const auto at = [&](const Value& value, double x, double t) {
    return model.eval(value, {{"x", Tensor::of<double>({1, 2}, {x, t})}}).item();
  };
  const auto u = [&](double x, double t) { return at(model.graph()["prediction"], x, t); };
  const auto squared_residual = [&](double x, double t) {
    constexpr double kStep = 1e-4;
    const double u_xx = (u(x + kStep, t) - 2 * u(x, t) + u(x - kStep, t)) / (kStep * kStep);
    const double moved = u(x, t + kStep) - u(x, t - kStep) + u(x, t) * (u(x + kStep, t) - u(x - kStep, t));
    return std::pow(moved / (2 * kStep) - 0.01 / std::numbers::pi * u_xx, 2);
  };
  // The misfit on the edges is the same in both losses.
  EXPECT_NEAR(at(model.graph().loss(), 0.3, 0.2) - at(model.graph().loss(), -0.6, 0.9),
              squared_residual(0.3, 0.2) - squared_residual(-0.6, 0.9), 1e-8);
}

/// A language model of "abc" with a context of 3, whose logits at each position are a row of `table` for that
/// position's letter.
Model bigram_model(const std::vector<float>& table) {
  Graph graph;
  graph.output("logits",
               gather(graph.constant(Tensor::of<float>({3, 3}, table)), graph.input("x", {batch, 3}, Kind::integer)));
  Model model(graph);
  set_alphabet(model, "abc");
  return model;
}

TEST(LanguageModel, ContinuesAPromptOfAnyLength) {
  const Model cycle = bigram_model({0, 1, 0, 0, 0, 1, 1, 0, 0});
  const SamplingOptions likeliest{.length = 7, .temperature = 0};
  EXPECT_EQ(continue_text(cycle, "", likeliest), "bcabcab");
  EXPECT_EQ(continue_text(cycle, "b", likeliest), "cabcabc");
  EXPECT_EQ(continue_text(cycle, "aac", likeliest), "abcabca");
  EXPECT_EQ(continue_text(cycle, std::string(100'000, '?') + "ccb", likeliest), "cabcabc");
  EXPECT_THAT([&] { continue_text(cycle, "abcaé"); }, fails_with("first byte of 'é', which is byte 5"));
  set_alphabet(cycle, "ab");
  EXPECT_THAT([&] { continue_text(cycle, "a"); }, fails_with("alphabet of 2 bytes"));
}

TEST(LanguageModel, DrawsByTheTemperedSoftmax) {
  const auto half = static_cast<float>(std::log(0.5));
  const Model model = bigram_model({0, half, -99, 0, half, -99, 0, half, -99});
  const std::string drawn = continue_text(model, "c", {.length = 2000, .temperature = 0.5});
  EXPECT_NEAR(static_cast<double>(std::ranges::count(drawn, 'a')) / 2000, 0.8, 0.03);
  EXPECT_EQ(std::ranges::count(drawn, 'c'), 0);
  EXPECT_NE(continue_text(model, "c", {.length = 50, .seed = 1}), continue_text(model, "c", {.length = 50, .seed = 2}));
}

TEST(LanguageModel, ScoresEachByteOfWholeWindowsOnce) {
  // Five of the six steps follow the cycle. The last "a" lies beyond the two windows.
  EXPECT_NEAR(text_loss(bigram_model({0, 1, 0, 0, 0, 1, 1, 0, 0}), "abcabcca"), std::log(std::numbers::e + 2) - 5.0 / 6,
              1e-6);
}

TEST(LanguageModel, PrintableLinesKeepTheirBreaks) {
  EXPECT_EQ(printable_lines("a\tb\r\n\x1b[0m\né\xff"), "a\tb\n\\x1b[0m\né\\xff");
}

}  // namespace
}  // namespace plait::test

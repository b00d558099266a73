#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

class Noise : public testing::Test {
 protected:
  std::vector<double> draw(const Value& value, int64_t step = 0, const ModelOptions& options = {}) const {
    Program program(Model(graph, options), {value}, {.training = true});
    program.set_step(step);
    return elements_of(program(feeds)[0]);
  }

  Graph graph;
  Value ones = graph.input("ones", {batch, 301});
  Feeds feeds = {{ones, Tensor::full({300, 301}, 1)}};
};

/// The share of positions at which both masks, the second moved by `lag`, are zero.
double both_dropped(const std::vector<double>& a, const std::vector<double>& b, size_t lag = 0) {
  double count = 0;
  for (size_t i = 0; i < a.size(); ++i) count += a[i] == 0 && b[(i + lag) % b.size()] == 0 ? 1 : 0;
  return count / static_cast<double>(a.size());
}

// A share of 90,300 independent draws has a standard deviation below 0.0017.
constexpr double kFourDeviations = 0.007;

TEST_F(Noise, DropoutZeroesItsShareAndScalesTheRest) {
  for (const double probability : {0.0, 0.2, 0.75}) {
    const std::vector<double> mask = draw(dropout(ones, probability));
    EXPECT_NEAR(both_dropped(mask, mask), probability, kFourDeviations);
    EXPECT_EQ(std::ranges::count(mask, 0) + std::ranges::count(mask, 1 / (1 - probability)), std::ssize(mask));
  }
}

TEST_F(Noise, DropoutIsIndependentAcrossPositionsStepsSeedsAndNodes) {
  const Value dropped = dropout(ones, 0.5);
  const std::vector<double> mask = draw(dropped);
  for (const size_t lag : {1, 2, 16, 301, 65536})
    EXPECT_NEAR(both_dropped(mask, mask, lag), 0.25, kFourDeviations) << lag;
  EXPECT_NEAR(both_dropped(mask, draw(dropped, 1)), 0.25, kFourDeviations);
  EXPECT_NEAR(both_dropped(mask, draw(dropped, 0, {.seed = 2})), 0.25, kFourDeviations);
  const std::vector<double> either = draw(dropout(ones, 0.5) + dropout(ones, 0.5));
  EXPECT_NEAR(both_dropped(either, either), 0.25, kFourDeviations);
}

TEST_F(Noise, DropoutDoesNotDependOnTheScheduleAndItsGradientHasTheSameMask) {
  const Value dropped = dropout(ones, 0.5);
  const std::vector<double> mask = draw(dropped, 5, {.execution = {.plain = true}});
  EXPECT_TRUE(draw(dropped, 5, {.execution = {.threads = 3, .tile_rows = 7}}) == mask);
  EXPECT_TRUE(draw(grad(sum(dropped * ones), ones) / 2, 5) == mask);
}

TEST_F(Noise, DropoutOfAConstantIsNotFolded) {
  const Value dropped = dropout(graph.constant(Tensor::full({100}, 1)), 0.5);
  EXPECT_NE(draw(dropped, 0), draw(dropped, 1));
}

TEST_F(Noise, RandomShiftMovesEachImageByOneOfTheAllowedSteps) {
  constexpr int64_t kImages = 900;
  const Value images = graph.input("images", {batch, 3, 4, 2});
  const Tensor pixels = uniform_tensor({kImages, 3, 4, 2}, Random(1), 1, 2);
  feeds = {{images, pixels}};
  const std::vector<double> shifted = draw(random_shift(images, 1));

  const Value framed = pad(images, {0, 1, 1, 0}, {0, 1, 1, 0});
  int64_t explained = 0;
  for (int step = 0; step < 9; ++step) {
    const std::vector<double> moved = draw(slice(slice(framed, 1, step / 3, step / 3 + 3), 2, step % 3, step % 3 + 4));
    int64_t matches = 0;
    for (int64_t at = 0; at < pixels.size(); at += pixels.row_size()) {
      matches += std::equal(&moved[at], &moved[at] + pixels.row_size(), &shifted[at]) ? 1 : 0;
    }
    EXPECT_NEAR(matches, 100, 40) << step;
    explained += matches;
  }
  EXPECT_EQ(explained, kImages);
}

}  // namespace
}  // namespace plait

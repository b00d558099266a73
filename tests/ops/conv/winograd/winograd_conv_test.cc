#include <cmath>
#include <limits>

#include "tests/ops/conv/fast_conv.h"

namespace plait {
namespace {

class WinogradConv : public FastConvTest {
 protected:
  WinogradConv() : FastConvTest("winograd") { sliding.padding = 1; }

  /// Expects all three results to be zero, infinite or NaN just where the direct sums are.
  void expect_same_kinds_of_numbers() {
    direct[0] = conv2d(graph["x"], graph["w"], sliding);
    const std::vector<Tensor> exact = expected();
    const std::vector<Tensor> results = actual({.execution = {.threads = 1}});
    for (size_t r = 0; r < exact.size(); ++r) {
      const std::vector<double> got = elements_of(results[r]);
      const std::vector<double> wanted = elements_of(exact[r]);
      for (size_t i = 0; i < got.size(); ++i) {
        ASSERT_EQ(std::fpclassify(got[i]), std::fpclassify(wanted[i])) << "element " << i << " of " << direct[r];
        if (std::isfinite(wanted[i])) {
          ASSERT_NEAR(got[i], wanted[i], 1e-4 * std::max(1.0, std::abs(wanted[i]))) << "element " << i;
        }
      }
    }
  }
};

constexpr double kWinogradError = 6e-6;

TEST_F(WinogradConv, AgreesWithDirectSumsAtRandomSizes) {
  const Extent windows[] = {3, {1, 3}, 3, {1, 5}, 3, {1, 7}};
  for (uint64_t trial = 0; trial < 30; ++trial) {
    const Random random = Random(7).fork(trial);
    auto below = [&, drawn = uint64_t{0}](int64_t limit) mutable { return random.below(limit, drawn++); };
    const Extent filter = windows[trial % std::size(windows)];
    sliding.dilation = trial % 4 == 0 ? Extent{1 + below(2), 1 + below(3)} : 1;
    const Extent span((filter.height - 1) * sliding.dilation.height, (filter.width - 1) * sliding.dilation.width);
    sliding.padding = {below(span.height + 1), below(span.width + 1)};
    const Extent image{span.height + 1 + below(filter.height == 1 ? 2 : 9), span.width + 1 + below(14)};
    const int64_t inputs = 1 + below(36);
    const int64_t outputs = 1 + below(50);
    build(image, filter, inputs, outputs, 1 + below(6), random);
    const std::vector<Tensor> exact = expected();
    const Execution execution{.threads = static_cast<int>(1 + below(3)), .tile_rows = 1 + below(4)};
    EXPECT_TRUE(agree(actual({.execution = execution}), exact, kWinogradError)) << direct[0] << direct[2];
    EXPECT_TRUE(agree(actual({.precision = DType::float64, .execution = execution}), exact, 1e-13))
        << direct[0] << direct[2];
  }
}

TEST_F(WinogradConv, AgreesWhenThreadsShareTheBlocksOrTheChannelsOfOneImage) {
  build({45, 40}, 3, 9, 17, 1);
  EXPECT_TRUE(agree(actual({.execution = {.threads = 3}}), expected(), kWinogradError));
  build(6, 3, 100, 97, 1);
  distort(images, [](const Dims& at) { return at[1] < 3 ? 1e-9 : 1; });
  expect_errors_follow_terms({.threads = 3});
}

TEST_F(WinogradConv, IsAsAccurateAsDirectSumsAtAnyDynamicRange) {
  expect_errors_follow_terms_at_any_range([&] { build({11, 9}, 3, 5, 17, 2); });
  sliding.padding = {0, 2};
  expect_errors_follow_terms_at_any_range([&] { build({10, 13}, {1, 5}, 8, 3, 2); });
}

TEST_F(WinogradConv, IgnoresAnOutlierThatTheOtherOperandMasks) {
  for (const double outlier : {1e4, 1e8, 1e20}) {
    SCOPED_TRACE(outlier);
    build(9, 3, 2, 16, 3);
    images.set((2 * 9 + 2) * 2, outlier);
    distort(maps, [](const Dims& at) { return at[1] < 4 && at[2] < 4 ? 0.0 : 1; });
    expect_errors_follow_terms({.threads = 1});

    build(9, 3, 2, 16, 2);
    images.set((2 * 9 + 2) * 2, outlier);
    distort(filters, [](const Dims& at) { return at[0] + at[1] + at[2] == 0 && at[3] == 5 ? 0.0 : 1; });
    expect_errors_follow_terms({.threads = 1});
  }
}

TEST_F(WinogradConv, GivesExactZerosWhereThereIsNoTerm) {
  build({13, 10}, 3, 18, 5, 2);
  for (const Tensor& operand : {images, maps}) {
    for (int64_t i = 0; i < operand.size(); ++i) {
      if (Random(operand.size()).below(12 * operand.dims().back(), i) > 0) operand.set(i, 0);
    }
  }
  const Tensor exact = expected()[0];
  const Tensor result = actual()[0];
  int64_t blank = 0;
  for (int64_t i = 0; i < exact.size(); ++i) {
    if (exact.at(i) != bias.at(i % 5)) continue;
    ASSERT_EQ(result.at(i), exact.at(i)) << "element " << i;
    ++blank;
  }
  EXPECT_GT(blank, exact.size() / 4);
  expect_same_kinds_of_numbers();

  // These filters pass a ReLU's outputs on unchanged.
  build(9, 3, 17, 17, 2);
  distort(filters, [](const Dims& at) { return at[0] == 1 && at[1] == 1 && at[2] == at[3] ? 1.0 : 0; });
  for (double& pixel : images.span<double>()) pixel = std::max(pixel, 0.0);
  expect_same_kinds_of_numbers();
}

TEST_F(WinogradConv, KeepsWhatIsNotFiniteWithinItsReach) {
  using Limits = std::numeric_limits<double>;
  // Without padding there is no zero that one kernel multiplies by an infinity, and another skips.
  sliding.padding = 0;
  for (const double number : {Limits::infinity(), Limits::quiet_NaN()}) {
    for (const Tensor* operand : {&images, &maps}) {
      build({11, 10}, 3, 3, 19, 2);
      operand->set(operand->size() / 3, number);
      expect_same_kinds_of_numbers();
    }
    build({11, 10}, 3, 3, 19, 2);
    filters.set(100, number);
    direct = {direct[0]};
    expect_same_kinds_of_numbers();
  }
}

TEST_F(WinogradConv, FollowsChangesOfTheFilters) {
  build(20, 3, 2, 3, 2);
  Program program(Model(graph, by_kernel({.execution = {.threads = 1, .tile_rows = 1}})), {direct[0]});
  for (const uint64_t seed : {1, 2}) {
    filters = uniform_tensor(filters.dims(), Random(seed));
    EXPECT_TRUE(agree(program({{"x", images}, {"w", filters}})[0], expected()[0], kWinogradError));
  }
}

}  // namespace
}  // namespace plait

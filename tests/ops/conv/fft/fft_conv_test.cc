#include <cmath>
#include <limits>

#include "tests/ops/conv/fast_conv.h"

namespace plait {
namespace {

class FftConv : public FastConvTest {
 protected:
  FftConv() : FastConvTest("fft") {}
};

constexpr double kFloatError = 1e-6;

TEST_F(FftConv, AgreesWithDirectSumsAtRandomSizes) {
  for (uint64_t trial = 0; trial < 40; ++trial) {
    const Random random = Random(7).fork(trial);
    auto up_to = [&, drawn = uint64_t{0}](int64_t limit) mutable { return 1 + random.below(limit, drawn++); };
    const bool deep = trial % 2 == 0;
    const int64_t longest = deep ? 6 : 32;
    const Extent filter{up_to(longest), up_to(longest)};
    const Extent image{filter.height - 1 + up_to(deep ? 14 : 40), filter.width - 1 + up_to(deep ? 14 : 40)};
    const int64_t inputs = up_to(deep ? 20 : 2);
    const int64_t outputs = up_to(deep ? 36 : 5);
    build(image, filter, inputs, outputs, up_to(deep ? 9 : 3), random);
    const std::vector<Tensor> exact = expected();
    const Execution execution{.threads = static_cast<int>(up_to(3)), .tile_rows = up_to(8)};
    EXPECT_TRUE(agree(actual({.execution = execution}), exact, kFloatError)) << direct[0] << direct[2];
    EXPECT_TRUE(agree(actual({.precision = DType::float64, .execution = execution}), exact, 1e-14))
        << direct[0] << direct[2];
  }
}

TEST_F(FftConv, AgreesInEachSizeOfTransform) {
  for (int64_t size = 8; size <= 32; size += 4) {
    build(size, {size - 3, size - 2}, 1, 3, 2);
    EXPECT_TRUE(agree(actual(), expected(), kFloatError)) << size;
  }
}

TEST_F(FftConv, AgreesWhenThreadsShareOneImage) {
  build({40, 36}, 5, 20, 40, 1);
  EXPECT_TRUE(agree(actual({.execution = {.threads = 4}}), expected(), kFloatError));
}

TEST_F(FftConv, GivesExactlyTheBiasWhereAFilterSeesOnlyZeros) {
  for (const int64_t inputs : {1, 3, 18}) {
    build({40, 37}, {6, 7}, inputs, 5, 2);
    for (int64_t i = 0; i < images.size(); ++i) {
      if (Random(2).below(60 * inputs, i) > 0) images.set(i, 0);
    }
    const Tensor exact = expected()[0];
    const Tensor result = actual()[0];
    EXPECT_TRUE(agree(result, exact, kFloatError));
    int64_t blank = 0;
    for (int64_t i = 0; i < exact.size(); ++i) {
      if (exact.at(i) != bias.at(i % 5)) continue;
      ASSERT_EQ(result.at(i), exact.at(i)) << "element " << i << " with " << inputs << " inputs";
      ++blank;
    }
    EXPECT_GT(blank, exact.size() / 4);
  }
}

TEST_F(FftConv, KeepsAnOutlierWithinItsFiltersReach) {
  using Limits = std::numeric_limits<double>;
  for (const double outlier : {1e5, -1e30, 1e38, Limits::infinity(), Limits::quiet_NaN()}) {
    build({40, 37}, {6, 7}, 2, 19, 2);
    images.set(images.size() / 3, outlier);
    const std::vector<double> exact = elements_of(expected()[0]);
    const std::vector<double> result = elements_of(actual()[0]);
    for (size_t i = 0; i < exact.size(); ++i) {
      ASSERT_EQ(std::isfinite(result[i]), std::isfinite(exact[i])) << "element " << i << " beside " << outlier;
      if (!std::isfinite(exact[i])) continue;
      ASSERT_NEAR(result[i], exact[i], 1e-5 * std::max(1.0, std::abs(exact[i]))) << "element " << i;
    }
  }
}

TEST_F(FftConv, GetsAFaintRegionRightBesideABrightOne) {
  for (const int64_t inputs : {1, 3}) {
    build(32, {9, 7}, inputs, 5, 1);
    const auto is_in_corner = [](int64_t pixel, int64_t width, int64_t size) {
      return pixel / width < size && pixel % width < size;
    };
    for (int64_t i = 0; i < images.size(); ++i) {
      if (is_in_corner(i / inputs, 32, 12)) images.set(i, images.at(i) / (1 << 26));
    }
    direct[0] = conv2d(graph["x"], graph["w"]);
    const Tensor exact = expected()[0];
    const Tensor result = actual()[0];
    EXPECT_TRUE(agree(result, exact, kFloatError));
    for (int64_t i = 0; i < exact.size(); ++i) {
      if (!is_in_corner(i / 5, 26, 4)) continue;
      ASSERT_NEAR(result.at(i), exact.at(i), 1e-5 / (1 << 26)) << "element " << i;
    }
  }
}

TEST_F(FftConv, KeepsTheDigitsOfABlursSmallestResults) {
  build(28, 9, 1, 20, 2);
  for (int64_t i = 0; i < images.size(); ++i) images.set(i, Random(2).below(50, i) == 0 ? 1 : 0);
  const Value blurs = exp(-20 * abs(graph["w"]));
  const Value blurred = conv2d(graph["x"], blurs);
  EXPECT_TRUE(
      agree(run({log(blurred)}, by_kernel()), run({log(blurred)}, {.execution = {.plain = true}}), kFloatError));
}

TEST_F(FftConv, IsAsAccurateAsDirectSumsAtAnyDynamicRange) {
  expect_errors_follow_terms_at_any_range([&] { build({18, 35}, {6, 5}, 2, 17, 2); });
}

TEST_F(FftConv, IgnoresAnOutlierThatTheOtherOperandMasks) {
  for (const double outlier : {1e4, 1e8, 1e20}) {
    SCOPED_TRACE(outlier);
    build(28, 9, 1, 16, 5);
    for (int64_t image = 0; image < 5; ++image) images.set(image * 28 * 28, outlier);
    distort(maps, [](const Dims& at) { return at[1] + at[2] == 0 ? 0.0 : 1; });
    expect_errors_follow_terms({.threads = 2, .tile_rows = 2});

    build(20, 7, 2, 16, 2);
    for (int64_t image = 0; image < 2; ++image) images.set(image * 20 * 20 * 2, outlier);
    distort(filters, [](const Dims& at) { return at[0] + at[1] == 0 ? 0.0 : 1; });
    expect_errors_follow_terms();
  }
}

TEST_F(FftConv, GivesExactZerosToWeightsThatMeetNoTerm) {
  build(20, 7, 2, 18, 3);
  distort(images, [](const Dims& at) { return at[1] >= 8 && at[1] < 10 ? 1.0 : 0; });
  distort(maps, [](const Dims& at) { return at[3] % 2 == 0 ? at[1] < 6 ? 1.0 : 0 : at[1] == 7 ? 1.0 : 0; });
  const std::vector<double> exact = elements_of(expected()[2]);
  const Tensor result = actual()[2];
  EXPECT_TRUE(agree(result, expected()[2], kFloatError));
  EXPECT_GT(std::ranges::count(exact, 0), std::ssize(exact) / 3);
  for (int64_t i = 0; i < result.size(); ++i) ASSERT_EQ(result.at(i) == 0, exact[i] == 0) << "element " << i;
}

TEST_F(FftConv, FollowsChangesOfTheFilters) {
  build(12, 5, 2, 3, 2);
  Program program(Model(graph, by_kernel()), {direct[0]});
  for (const uint64_t seed : {1, 2}) {
    filters = uniform_tensor(filters.dims(), Random(seed));
    EXPECT_TRUE(agree(program({{"x", images}, {"w", filters}})[0], expected()[0], kFloatError));
  }
}

}  // namespace
}  // namespace plait

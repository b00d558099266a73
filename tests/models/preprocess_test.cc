#include <cmath>
#include <numeric>
#include <set>

#include "plait/models/support/linear_algebra.h"
#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// Rows of five numbers that vary in only three directions, about a mean that is not 0.
Tensor rank_three_rows() {
  const Formula mix = [](const Value& x) { return matmul(x, x.graph().constant(normal_tensor({3, 5}, 2))) + 4; };
  return evaluate(mix, normal_tensor({400, 3}));
}

TEST(Patches, AreWindowsOfTheImagesAndReachEveryPlace) {
  const Tensor images({2, 4, 5, 2}, DType::uint8);
  std::iota(images.data<uint8_t>(), images.data<uint8_t>() + images.size(), 0);
  const Tensor patches = sample_patches(images, 3, 300, Random(1));
  ASSERT_EQ(patches.dims(), (Dims{300, 3, 3, 2}));
  EXPECT_EQ(patches.dtype(), DType::uint8);
  std::set<double> corners;
  for (int64_t patch = 0; patch < 300; ++patch) {
    const double corner = *corners.insert(patches.at(patch * 18)).first;
    for (int64_t i = 0; i < 18; ++i) {
      const int64_t offset = i / 6 * 10 + i % 6;
      ASSERT_EQ(patches.at(patch * 18 + i), corner + static_cast<double>(offset));
    }
  }
  EXPECT_EQ(corners.size(), 2U * 2 * 3);
  EXPECT_THAT([&] { sample_patches(images, 5, 1, Random(1)); }, fails_with("5x5 from images of 4x5"));
}

TEST(Preprocess, BlankExamplesStayFinite) {
  const Tensor blank({2, 6, 6, 3});
  EXPECT_EQ(evaluate([](const Value& x) { return standardize_each(x); }, blank), blank);
  EXPECT_EQ(evaluate([](const Value& x) { return unit_length(x); }, blank), blank.reshaped({2, -1}));
  EXPECT_THAT([&] { patch_clipper(blank, 3); }, fails_with("one flat shade"));
  EXPECT_THAT([&] { const Pca pca(blank); }, fails_with("all alike"));
}

TEST(Preprocess, AColumnKeepsItsDigitsUntilItsOffsetIsGone) {
  const Tensor times = Tensor::of<double>({2, 2}, {1.7e9, 1e15, 1.7e9 + 1, 1e15 + 2});
  EXPECT_EQ(evaluate(standardizer_for(Form::array, times), times, {.precision = DType::float64}),
            Tensor::of<double>({2, 2}, {-1, -1, 1, 1}));
}

TEST(Preprocess, OnlyImagesFarFromTheUsualRangeAreStretched) {
  const auto pair = [](float dark, float bright) { return Tensor::of<float>({2, 1, 1, 1}, {dark, bright}); };
  EXPECT_FALSE(standardizer_for(Form::images, pair(0.1F, 0.9F)));
  EXPECT_FALSE(standardizer_for(Form::images, pair(-3, 3)));
  for (const Tensor& images : {pair(0, 0.003F), pair(-1000, 3000)}) {
    EXPECT_LT(largest_difference(evaluate(standardizer_for(Form::images, images), images), pair(0, 1)), 1e-6);
  }
}

TEST(Preprocess, ColumnsAreStandardizedAndAConstantOneIsZero) {
  const Tensor table = Tensor::of<float>({2, 3}, {1e6, 0.1F, -1, 1e6 + 4, 0.1F, 1});
  EXPECT_LT(
      largest_difference(evaluate(column_standardizer(table), table), Tensor::of<float>({6}, {-1, 0, -1, 1, 0, 1})),
      1e-6);
}

TEST(Preprocess, ContrastNormalizationFollowsItsFormula) {
  const Tensor image = evaluate([](const Value& x) { return 5 * x; }, normal_tensor({1, 3, 3, 2}));
  const Tensor normalized = evaluate([](const Value& x) { return normalize_contrast(x, 3, 1); }, image);
  ASSERT_EQ(normalized.dims(), (Dims{1, 1, 1, 2}));
  const std::array<double, 3> bell{std::exp(-0.5), 1, std::exp(-0.5)};
  for (int64_t channel = 0; channel < 2; ++channel) {
    double first = 0;
    double second = 0;
    for (int64_t i = 0; i < 9; ++i) {
      const double weight = bell[i / 3] * bell[i % 3] / std::pow(1 + 2 * bell[0], 2);
      first += weight * image.at(2 * i + channel);
      second += weight * std::pow(image.at(2 * i + channel), 2);
    }
    EXPECT_NEAR(normalized.at(channel), (image.at(8 + channel) - first) / std::sqrt(second - first * first), 1e-5);
  }
}

TEST(Pca, FindsTheRankAndRestoresTheRowsFromIt) {
  const Tensor rows = rank_three_rows();
  const Pca pca(rows);
  EXPECT_EQ(pca.rank(), 3);
  EXPECT_EQ(pca.components_for(1), 3);
  EXPECT_EQ(pca.components_for(1e-3), 1);
  EXPECT_EQ(pca.variances().at(3), 0);
  EXPECT_LT(largest_difference(evaluate([&](const Value& x) { return pca.restore(pca.rotate(x, 3)); }, rows), rows),
            1e-4);
}

TEST(Pca, WhiteningRankDeficientRowsAmplifiesNoNoise) {
  const Tensor rows = rank_three_rows();
  const Pca pca(rows);
  const Tensor white = evaluate([&](const Value& x) { return second_moment(pca.whiten(x, 3, 0)); }, rows);
  EXPECT_LT(largest_difference(white, identity_matrix(3)), 1e-4);
  const Tensor zca = evaluate([&](const Value& x) { return second_moment(pca.zca(x, 0)); }, rows);
  EXPECT_LT(largest_difference(symmetric_eigenpairs(zca).values, Tensor::of<float>({5}, {1, 1, 1, 0, 0})), 1e-4);
}

TEST(Pca, EpsilonDampsEachVariance) {
  const Tensor rows = rank_three_rows();
  const Pca pca(rows);
  const Tensor white = evaluate([&](const Value& x) { return second_moment(pca.whiten(x, 1, 0.5)); }, rows);
  EXPECT_NEAR(white.item(), pca.variances().at(0) / (pca.variances().at(0) + 0.5), 1e-5);
}

TEST(Fold, AConvolutionEqualsTheStepsThatWereFoldedIntoIt) {
  const Tensor patches = normal_tensor({50, 3, 2, 2});
  const Pca pca(patches);
  const Formula steps = [&](const Value& x) {
    return matmul(pca.zca(centre(x), 0.1), x.graph().constant(normal_tensor({12, 4}, 3))) + 1;
  };
  const PatchFilters folded = fold_into_filters(steps, {3, 2, 2});
  const Formula convolved = [&](const Value& x) {
    return conv2d(x, x.graph().constant(folded.filters)) + x.graph().constant(folded.bias);
  };
  EXPECT_LT(largest_difference(evaluate(convolved, patches), evaluate(steps, patches)), 1e-4);
  EXPECT_THAT(
      [] {
        fold_into_filters([](const Value& x) { return unit_length(x); }, {2, 2, 1});
      },
      fails_with("not an affine"));
}

}  // namespace
}  // namespace plait::test

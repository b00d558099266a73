// These tests compare convolutions by FFT with the direct ones, which the table checks.

#include <cmath>
#include <functional>
#include <limits>

#include "plait/graph/program.h"
#include "tests/checks.h"
#include "tests/ops/table.h"

namespace plait {
namespace {

class FftConv : public testing::Test {
 protected:
  /// Builds a convolution with a bias and its two gradients, and draws their operands.
  void build(Extent image, Extent filter, int64_t inputs, int64_t outputs, int64_t rows, Random random = Random(1)) {
    const Dims filter_dims{filter.height, filter.width, inputs, outputs};
    graph = Graph();
    const Value x = graph.input("x", {batch, image.height, image.width, inputs});
    const Value w = graph.input("w", Shape(filter_dims));
    filters = uniform_tensor(filter_dims, random.fork(0));
    const Value y = conv2d(x, w);
    const Value g = graph.input("g", y.shape());
    bias = uniform_tensor({outputs}, random.fork(1));
    direct = {graph.apply(y.op(), {x, w, graph.constant(bias)}, y.attributes()), pull_back(y, g, x),
              pull_back(y, g, w)};
    images = uniform_tensor(x.shape().at(rows), random.fork(2));
    maps = uniform_tensor(y.shape().at(rows), random.fork(3));
  }

  std::vector<Tensor> run(const Values& outputs, const ModelOptions& options) const {
    return Program(Model(graph, options), outputs)({{"x", images}, {"w", filters}, {"g", maps}});
  }

  std::vector<Tensor> expected() const {
    return run(direct, {.precision = DType::float64, .execution = {.plain = true}});
  }

  static ModelOptions by_fft(ModelOptions options = {}) {
    options.execution.disabled = {"gemm", "widened", "onednn"};
    return options;
  }

  std::vector<Tensor> actual(const ModelOptions& options = {}) const {
    for (const Value& node : direct) {
      const std::vector<KernelCandidate> candidates =
          node.op().candidates({node, options.precision, images.rows()}, {options.precision, images.rows()});
      EXPECT_EQ(std::ranges::count(candidates, "fft", &KernelCandidate::name), 1) << node;
    }
    return run(direct, by_fft(options));
  }

  /// Expects each element of all three results to be accurate relative to the sizes of its own terms, as a direct sum
  /// is.
  void expect_errors_follow_terms(const Execution& execution = {}) {
    direct[0] = conv2d(graph["x"], graph["w"]);
    for (Tensor* operand : {&images, &filters, &maps}) *operand = operand->to(DType::float32);
    const std::vector<Tensor> results = actual({.execution = execution});
    const std::vector<Tensor> exact = expected();
    for (const Tensor* operand : {&images, &filters, &maps}) {
      for (float& element : operand->span<float>()) element = std::abs(element);
    }
    const std::vector<Tensor> term_sizes = expected();
    for (size_t r = 0; r < results.size(); ++r) {
      const std::vector<double> got = elements_of(results[r]);
      const std::vector<double> wanted = elements_of(exact[r]);
      const std::vector<double> sizes = elements_of(term_sizes[r]);
      for (size_t i = 0; i < got.size(); ++i)
        ASSERT_NEAR(got[i], wanted[i], rounding_of(DType::float32) * sizes[i])
            << "element " << i << " of " << direct[r];
    }
  }

  Graph graph;
  Values direct;
  Tensor images;
  Tensor filters;
  Tensor maps;
  Tensor bias;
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
  EXPECT_TRUE(agree(run({log(blurred)}, by_fft()), run({log(blurred)}, {.execution = {.plain = true}}), kFloatError));
}

/// A way to stretch the dynamic range of an operand with four axes: the factor for the element at each index.
struct Distortion {
  std::string name;
  double (*factor)(const Dims& at);
};

void distort(const Tensor& tensor, double (*factor)(const Dims& at)) {
  double* element = tensor.data<double>();
  for_each_index(tensor.dims(), [&](const Dims& at) { *element++ *= factor(at); });
}

TEST_F(FftConv, IsAsAccurateAsDirectSumsAtAnyDynamicRange) {
  const std::vector<Distortion> distortions{
      {"nothing", [](const Dims&) { return 1.0; }},
      {"an outlier",
       [](const Dims& at) {
         return at == Dims{1, 2, 1, 0} ? 1e12 : 1;
       }},
      {"a mild outlier",
       [](const Dims& at) {
         return at == Dims{1, 2, 1, 0} ? 900.0 : 1;
       }},
      {"a faint side", [](const Dims& at) { return at[1] < 4 ? 1e-9 : 1; }},
      {"a mildly faint side", [](const Dims& at) { return at[1] < 9 ? 1 / 900.0 : 1; }},
      {"a side of zeros", [](const Dims& at) { return at[1] < 4 ? 0.0 : 1; }},
      {"a ramp", [](const Dims& at) { return std::pow(0.1, at[1]); }},
      {"one loud channel", [](const Dims& at) { return at[3] == 1 ? 1e8 : 1; }},
      {"tiny numbers", [](const Dims&) { return 1e-26; }},
      {"huge numbers", [](const Dims&) { return 1e35; }},
  };
  for (const Distortion& distortion : distortions) {
    for (Tensor* operand : {&images, &filters, &maps}) {
      SCOPED_TRACE(text(distortion.name, " in the ",
                        operand == &images ? "images"
                        : operand == &maps ? "maps"
                                           : "filters"));
      build({18, 35}, {6, 5}, 2, 17, 2);
      distort(*operand, distortion.factor);
      expect_errors_follow_terms({.threads = 1, .tile_rows = 1});
    }
  }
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
  Program program(Model(graph, by_fft()), {direct[0]});
  for (const uint64_t seed : {1, 2}) {
    filters = uniform_tensor(filters.dims(), Random(seed));
    EXPECT_TRUE(agree(program({{"x", images}, {"w", filters}})[0], expected()[0], kFloatError));
  }
}

}  // namespace
}  // namespace plait

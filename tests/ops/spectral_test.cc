// Convolutions by Fourier transforms, against the direct ones that the table checks.

#include <limits>

#include "plait/graph/compiler/passes.h"
#include "plait/graph/program.h"
#include "tests/checks.h"
#include "tests/ops/by_spectra.h"
#include "tests/ops/table.h"

namespace plait {
namespace {

class Spectra : public testing::Test {
 protected:
  /// Builds a convolution with a bias and its two gradients, and draws their operands.
  void build(Extent image, Extent filter, int64_t inputs, int64_t outputs, int64_t rows, Random random = Random(1)) {
    const Dims filter_dims{filter.height, filter.width, inputs, outputs};
    graph = Graph();
    const Value x = graph.input("x", {batch, image.height, image.width, inputs});
    const Value w = graph.parameter("w", Shape(filter_dims), init::from(uniform_tensor(filter_dims, random.fork(0))));
    const Value y = conv2d(x, w);
    const Value g = graph.input("g", y.shape());
    bias = uniform_tensor({outputs}, random.fork(1));
    direct = {graph.apply(y.op(), {x, w, graph.constant(bias)}, y.attributes()), pull_back(y, g, x),
              pull_back(y, g, w)};
    images = uniform_tensor(x.shape().at(rows), random.fork(2));
    maps = uniform_tensor(y.shape().at(rows), random.fork(3));
  }

  std::vector<Tensor> run(const Values& outputs, const ModelOptions& options) const {
    return Program(Model(graph, options), outputs)({{"x", images}, {"g", maps}});
  }

  std::vector<Tensor> expected() const {
    return run(direct, {.precision = DType::float64, .execution = {.plain = true}});
  }

  std::vector<Tensor> actual(const ModelOptions& options = {}) const {
    return run({by_spectra(direct[0]), by_spectra(direct[1]), by_spectra(direct[2])}, options);
  }

  int64_t nodes_by_spectra(const Target& target) const {
    return std::ranges::count_if(ancestors(simplify(direct, target)),
                                 [](const Value& node) { return node.attributes().flag("spectral"); });
  }

  Graph graph;
  Values direct;
  Tensor images;
  Tensor maps;
  Tensor bias;
};

constexpr double kFloatError = 1e-6;

TEST_F(Spectra, AgreeWithDirectSumsAtRandomSizes) {
  for (uint64_t trial = 0; trial < 40; ++trial) {
    const Random random = Random(7).fork(trial);
    auto up_to = [&, drawn = uint64_t{0}](int64_t most) mutable { return 1 + random.below(most, drawn++); };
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

TEST_F(Spectra, AgreeInEachSizeOfTransform) {
  for (int64_t size = 8; size <= 32; size += 4) {
    build(size, {size - 3, size - 2}, 1, 3, 2);
    EXPECT_TRUE(agree(actual(), expected(), kFloatError)) << size;
  }
}

TEST_F(Spectra, AgreeWhenThreadsShareOneImage) {
  build({40, 36}, 5, 20, 40, 1);
  EXPECT_TRUE(agree(actual({.execution = {.threads = 4}}), expected(), kFloatError));
}

TEST_F(Spectra, GiveExactlyTheBiasWhereAFilterSeesOnlyZeros) {
  for (const int64_t inputs : {1, 3, 18}) {
    build({40, 37}, {6, 7}, inputs, 5, 2);
    for (int64_t i = 0; i < images.size(); ++i) {
      if (Random(2).below(60 * inputs, i) > 0) images.set(i, 0);
    }
    const Tensor exact = expected()[0];
    const Tensor result = actual()[0];
    EXPECT_TRUE(agree(result, exact, kFloatError));
    int64_t dark = 0;
    for (int64_t i = 0; i < exact.size(); ++i) {
      if (exact.at(i) != bias.at(i % 5)) continue;
      ASSERT_EQ(result.at(i), exact.at(i)) << "element " << i << " with " << inputs << " inputs";
      ++dark;
    }
    EXPECT_GT(dark, exact.size() / 4);
  }
}

TEST_F(Spectra, KeepAnOutlierWithinItsFiltersReach) {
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

TEST_F(Spectra, GetAFaintRegionRightBesideABrightOne) {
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

TEST_F(Spectra, LeaveABlurEvenItsLeastResults) {
  build(28, 9, 1, 20, 2);
  for (int64_t i = 0; i < images.size(); ++i) images.set(i, Random(2).below(50, i) == 0 ? 1 : 0);
  const Value blurs = exp(-20 * abs(graph["w"]));
  const Value blurred = conv2d(graph["x"], blurs);
  EXPECT_TRUE(
      agree(run({log(by_spectra(blurred))}, {}), run({log(blurred)}, {.execution = {.plain = true}}), kFloatError));
}

TEST_F(Spectra, AreChosenWhereTheySaveWork) {
  build(30, 11, 4, 32, 1);
  EXPECT_EQ(nodes_by_spectra({.batch = 64, .training = true}), 3);
  EXPECT_EQ(nodes_by_spectra({.batch = 64}), 1);
  direct = {conv2d_transpose(graph["g"], graph["w"], 30)};
  EXPECT_EQ(nodes_by_spectra({.batch = 64, .training = true}), 0) << "a layer of its own has no guard";
  build(30, 1, 4, 32, 1);
  EXPECT_EQ(nodes_by_spectra({.batch = 64, .training = true}), 0);
  build(60, 33, 4, 32, 1);
  EXPECT_EQ(nodes_by_spectra({.batch = 64, .training = true}), 0);
}

TEST_F(Spectra, RefuseWhatTheyCannotDo) {
  build(40, {2, 33}, 1, 1, 1);
  EXPECT_REFUSED(actual(), "beyond a convolution by spectra");
}

TEST_F(Spectra, FollowChangesOfTheFilters) {
  build(12, 5, 2, 3, 2);
  const Model model(graph);
  Program program(model, {by_spectra(direct[0]), direct[0]});
  for (const uint64_t seed : {1, 2}) {
    init::normal(1)(model.weights(), Random(seed));
    const std::vector<Tensor> results = program({{"x", images}});
    EXPECT_TRUE(agree(results[0], results[1], kFloatError));
  }
}

}  // namespace
}  // namespace plait

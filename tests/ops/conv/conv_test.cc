#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <limits>

#include "plait/graph/io/model_file.h"
#include "plait/graph/program.h"
#include "plait/graph/runtime/profile.h"
#include "tests/checks.h"
#include "tests/ops/table.h"

namespace plait {
namespace {

/// The cheapest kernels for a convolution, its images' gradient and its filters', with 16 lanes and 1 MiB of cache.
std::string cheapest_kernels(Extent image, const Dims& filters, int64_t rows, const ConvOptions& options = {}) {
  Graph graph;
  const Value x = graph.input("x", {batch, image.height, image.width, filters[2] * options.groups});
  const Value w = graph.input("w", Shape(filters));
  const Value maps = conv2d(x, w, options);
  const Value g = graph.input("g", maps.shape());
  const Target target{.batch = rows, .threads = 2, .machine = {.vector_bytes = 64, .cache_bytes = 1 << 20}};
  std::string names;
  for (const Value& node : {maps, pull_back(maps, g, x), pull_back(maps, g, w)}) {
    const std::vector<KernelCandidate> candidates = node.op().candidates({.node = node, .rows = rows}, target);
    names += (names.empty() ? "" : " ") + std::ranges::min(candidates, {}, &KernelCandidate::cycles).name;
  }
  return names;
}

/// What a profile says of one run on zeros.
std::string profile_of(const Value& output, const Value& input, int64_t rows, Execution execution = {}) {
  execution.threads = 1;
  execution.profile = std::make_shared<Profile>();
  Program(Model(output.graph(), {.execution = execution}), {output})({{input, Tensor(input.shape().at(rows))}});
  return text(*execution.profile);
}

TEST(Conv, GetsTheKernelThatSuitsItsSizes) {
  EXPECT_EQ(cheapest_kernels(30, {11, 11, 4, 32}, 64), "fft fft fft");
  EXPECT_EQ(cheapest_kernels(12, {5, 5, 12, 24}, 100), "fft fft fft");
  EXPECT_EQ(cheapest_kernels(30, {1, 1, 16, 32}, 64), "gemm gemm gemm");
  EXPECT_EQ(cheapest_kernels(60, {33, 33, 4, 32}, 64), "gemm gemm gemm");
  EXPECT_EQ(cheapest_kernels(30, {11, 11, 4, 32}, 64, {.stride = 2}), "gemm gemm gemm");
  EXPECT_EQ(cheapest_kernels(28, {5, 5, 1, 12}, 100), "widened fft widened");
  EXPECT_EQ(cheapest_kernels({14, 20}, {3, 3, 1, 12}, 1), "gemm gemm gemm");
  EXPECT_EQ(cheapest_kernels(30, {3, 3, 1, 32}, 64, {.groups = 32}), "depthwise depthwise depthwise");
  EXPECT_EQ(cheapest_kernels(8, {3, 3, 512, 512}, 64), "winograd winograd winograd");
  EXPECT_EQ(cheapest_kernels(34, {3, 3, 16, 16}, 64), "winograd winograd winograd");
  EXPECT_EQ(cheapest_kernels({1, 128}, {1, 5, 64, 128}, 64), "winograd winograd winograd");
}

TEST(Conv, JoinsAPoolOnlyWhereItGoesByFft) {
  Graph graph;
  const Value x = graph.input("x", {batch, 28, 28, 1});
  const Value pooled = mean_pool(sigmoid(conv2d(x, graph.parameter("w", {15, 15, 1, 32}, init::glorot))), 7);
  EXPECT_THAT(profile_of(pooled, x, 16), testing::HasSubstr("conv2d_sigmoid_pool"));
  EXPECT_THAT(profile_of(pooled, x, 16, {.disabled = {"fft"}}), testing::HasSubstr("mean_pool"));
}

TEST(Conv, AbsorbsPaddingAndItsGradient) {
  using testing::HasSubstr;
  Graph graph;
  const Value images = graph.input("images", {batch, 12, 13, 2});
  const Value sequences = graph.input("sequences", {batch, 9, 2});
  const Value w = graph.parameter("w", {9, 9, 2, 32}, init::glorot);
  const Value taps = graph.parameter("taps", {3, 2, 4}, init::glorot);
  const Value uneven = conv2d(pad(images, {0, 1, 0, 0}, {0, 2, 3, 0}), w, {.padding = 4});
  const Value causal = conv1d(pad(sequences, {0, 2, 0}, {0, 0, 0}), taps);
  const Value of_ones = conv1d(pad(sequences, {0, 2, 0}, {0, 0, 0}, 1), taps);
  const Feeds feeds{{images, uniform_tensor({3, 12, 13, 2}, Random(1))},
                    {sequences, uniform_tensor({3, 9, 2}, Random(2))}};
  const auto profile_for = [&](const std::vector<Value>& outputs) {
    const auto profile = std::make_shared<Profile>();
    EXPECT_TRUE(agree(Program(Model(graph, {.execution = {.threads = 2, .profile = profile}}), outputs)(feeds),
                      Program(Model(graph, {.execution = {.plain = true}}), outputs)(feeds), 1e-5));
    return text(*profile);
  };
  const auto copies = testing::AnyOf(HasSubstr(" pad ["), HasSubstr(" slice ["));
  EXPECT_THAT(profile_for(grad(l2(uneven) + l2(causal), {images, sequences, w, taps})), testing::Not(copies));
  EXPECT_THAT(profile_for({max_pool(uneven, 2)}), testing::Not(copies));
  EXPECT_THAT(profile_for({of_ones}), copies);
}

TEST(Conv, SavesNoChoiceOfKernelAndIgnoresThoseInOldFiles) {
  Graph graph;
  const Value x = graph.input("x", {batch, 9, 9, 2});
  const Value slope = grad(l2(conv2d(x, graph.parameter("w", {3, 3, 2, 4}, init::glorot), {.stride = 2})), x);
  Attributes attributes = slope.attributes();
  for (const auto& [name, attribute] : attributes)
    EXPECT_THAT(name, testing::AnyOf("stride", "dilation", "groups", "size"));
  // An FFT could not compute this node, which has a stride.
  attributes["gradient"] = attributes["spectral"] = int64_t{1};
  graph.output("old", graph.apply(slope.op(), slope.inputs(), attributes));
  const Model model(graph);
  const std::filesystem::path path = text(testing::TempDir(), "plait-conv-", getpid(), ".plait");
  save(model, path);
  const Model loaded = load(path);
  std::filesystem::remove(path);
  const Feeds feeds{{"x", uniform_tensor({3, 9, 9, 2}, Random(1))}};
  EXPECT_EQ(loaded.eval(loaded.graph()["old"], feeds), model.eval(slope, feeds));
}

TEST(Conv, KeepsAPixelThatIsNotFiniteWithinItsFiltersReach) {
  using Limits = std::numeric_limits<double>;
  Graph graph;
  // With so few outputs, the filters are widened with zeros.
  const Value x = graph.input("x", {batch, 18, 18, 1});
  const Value maps = conv2d(x, graph.parameter("w", {3, 3, 1, 3}, init::uniform(1, 2)));
  for (const double pixel : {Limits::quiet_NaN(), Limits::infinity()}) {
    const Tensor images = uniform_tensor({4, 18, 18, 1}, Random(1));
    images.set(18 * 18 + 5 * 18 + 7, pixel);
    const Tensor result = Model(graph).eval(maps, {{x, images}});
    EXPECT_EQ(std::ranges::count_if(elements_of(result), [](double y) { return !std::isfinite(y); }), 3 * 3 * 3);
    EXPECT_TRUE(agree(result, Model(graph, {.execution = {.plain = true}}).eval(maps, {{x, images}}), 1e-6));
  }
}

TEST(Conv, GetsTheGradientOfItsFiltersRightBesideAMaskedPixel) {
  Graph graph;
  const Value x = graph.input("x", {batch, 28, 28, 1});
  const Value mask = graph.input("mask", {batch, 20, 20, 1});
  const Value w = graph.parameter("w", {9, 9, 1, 16}, init::normal(0.1));
  const Value slope = grad(l2(conv2d(x, w) * mask), w);
  const Model model(graph);
  for (const double pixel : {1e8, 1e20}) {
    const Tensor images = uniform_tensor({32, 28, 28, 1}, Random(1));
    const Tensor kept = Tensor::full({32, 20, 20, 1}, 1);
    for (int64_t image = 0; image < 32; ++image) {
      images.set(image * 28 * 28, pixel);
      kept.set(image * 20 * 20, 0);
    }
    const Feeds feeds{{x, images}, {mask, kept}};
    const Tensor exact = model.clone({.precision = DType::float64, .execution = {.plain = true}}).eval(slope, feeds);
    EXPECT_TRUE(agree(Program(model, {slope}, {.training = true})(feeds)[0], exact, 2e-6)) << pixel;
  }
}

}  // namespace
}  // namespace plait

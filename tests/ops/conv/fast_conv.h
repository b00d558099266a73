#pragma once

#include <cmath>
#include <functional>

#include "plait/graph/program.h"
#include "tests/checks.h"
#include "tests/ops/table.h"

namespace plait {

/// A way to stretch the dynamic range of an operand with four axes: the factor for the element at each index.
struct Distortion {
  std::string name;
  double (*factor)(const Dims& at);
};

inline void distort(const Tensor& tensor, double (*factor)(const Dims& at)) {
  double* element = tensor.data<double>();
  for_each_index(tensor.dims(), [&](const Dims& at) { *element++ *= factor(at); });
}

/// Compares a kernel that is not a plain sum of products with the direct one, which the table checks.
class FastConvTest : public testing::Test {
 protected:
  explicit FastConvTest(std::string name) : kernel(std::move(name)) {}

  /// Builds a convolution with a bias and its two gradients, and draws their operands.
  void build(Extent image, Extent filter, int64_t inputs, int64_t outputs, int64_t rows, Random random = Random(1)) {
    const Dims filter_dims{filter.height, filter.width, inputs, outputs};
    graph = Graph();
    const Value x = graph.input("x", {batch, image.height, image.width, inputs});
    const Value w = graph.input("w", Shape(filter_dims));
    filters = uniform_tensor(filter_dims, random.fork(0));
    const Value y = conv2d(x, w, sliding);
    const Value g = graph.input("g", y.shape());
    bias = uniform_tensor({outputs}, random.fork(1));
    direct = {graph.apply(y.op(), {y.input(0), w, graph.constant(bias)}, y.attributes()), pull_back(y, g, x),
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

  ModelOptions by_kernel(ModelOptions options = {}) const {
    options.execution.disabled = {"gemm", "widened", "onednn", kernel == "fft" ? "winograd" : "fft"};
    return options;
  }

  std::vector<Tensor> actual(const ModelOptions& options = {}) const {
    for (const Value& node : direct) {
      if (!node.op().name().starts_with("conv2d")) continue;  // The images' gradient is cropped if there is padding.
      const std::vector<KernelCandidate> candidates =
          node.op().candidates({node, options.precision, images.rows()}, {options.precision, images.rows()});
      EXPECT_EQ(std::ranges::count(candidates, kernel, &KernelCandidate::name), 1) << node;
    }
    return run(direct, by_kernel(options));
  }

  /// Expects each element of all three results to be accurate relative to the sizes of its own terms, as a direct sum
  /// is.
  void expect_errors_follow_terms(const Execution& execution = {}) {
    direct[0] = conv2d(graph["x"], graph["w"], sliding);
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

  /// Expects that with each operand distorted in each way. `build_operands` must call `build`.
  void expect_errors_follow_terms_at_any_range(const std::function<void()>& build_operands) {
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
        build_operands();
        distort(*operand, distortion.factor);
        expect_errors_follow_terms({.threads = 1, .tile_rows = 1});
      }
    }
  }

  std::string kernel;
  ConvOptions sliding;
  Graph graph;
  Values direct;
  Tensor images;
  Tensor filters;
  Tensor maps;
  Tensor bias;
};

}  // namespace plait

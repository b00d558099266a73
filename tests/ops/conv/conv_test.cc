#include <limits>

#include "plait/graph/program.h"
#include "tests/checks.h"
#include "tests/ops/table.h"

namespace plait {
namespace {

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

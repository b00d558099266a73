#include <cmath>

#include "plait/graph/program.h"
#include "tests/checks.h"
#include "tests/ops/table.h"

namespace plait {
namespace {

class Derivatives : public testing::Test {
 protected:
  Tensor eval(const Value& value) const {
    return Model(graph, {.precision = DType::float64}).eval(value, {{x, points.tensor()}});
  }

  /// The derivative of y[row, j] with respect to the product before the tanh.
  double slope(int64_t row, int64_t j) const {
    double z = 0;
    for (int64_t k = 0; k < 3; ++k) z += points[{row, k}] * weights[{k, j}];
    return 1 - std::tanh(z) * std::tanh(z);
  }

  const Array points{uniform_tensor({4, 3}, Random(1))};
  const Array weights{uniform_tensor({3, 2}, Random(2))};
  Graph graph;
  Value x = graph.input("x", {batch, 3});
  Value w = graph.parameter("w", {3, 2}, init::from(weights.tensor()));
  Value y = tanh(matmul(x, w));
};

TEST_F(Derivatives, JacobiansHaveTheBatchThenTheOutputThenTheInput) {
  const Array by_x = tabulate({4, 2, 3}, [&](const Dims& i) { return slope(i[0], i[1]) * weights[{i[2], i[1]}]; });
  EXPECT_TRUE(agree(eval(jacobian(y, x)), by_x.tensor(), 1e-12));
  const Array by_w = tabulate({4, 2, 3, 2}, [&](const Dims& i) {
    return i[1] == i[3] ? slope(i[0], i[1]) * points[{i[0], i[2]}] : 0;
  });
  EXPECT_TRUE(agree(eval(jacobian(y, w)), by_w.tensor(), 1e-12));
  EXPECT_TRUE(agree(eval(jacobian(sum(y, {0}), x)), by_x.tensor(), 1e-12));
  // With more outputs than inputs, it goes by jvp.
  EXPECT_TRUE(agree(eval(slice(jacobian(concat({y, y}, 1), x), 1, 2)), by_x.tensor(), 1e-12));
}

TEST_F(Derivatives, ProductsAgreeWithTheJacobian) {
  const Value along = graph.constant(Tensor::of<double>({3}, {1, -2, 0.5}));
  const Value upstream = graph.constant(Tensor::of<double>({2}, {3, -1}));
  EXPECT_TRUE(agree(eval(jvp(y, x, along)), eval(sum(jacobian(y, x) * along, {2})), 1e-12));
  EXPECT_TRUE(agree(eval(vjp(y, x, upstream)), eval(sum(jacobian(y, x) * reshape(upstream, {2, 1}), {1})), 1e-12));
  EXPECT_TRUE(agree(eval(jvp(y, {x, w}, {x, w})), eval(2 * jvp(y, x, x)), 1e-12));
  const Value hessian = reshape(jacobian(grad(l2(y), w), w), {6, 6});
  EXPECT_TRUE(agree(eval(reshape(hvp(l2(y), w, w), {6, 1})), eval(matmul(hessian, reshape(w, {6, 1}))), 1e-12));
}

TEST_F(Derivatives, ComposeToAnyOrderThroughAScan) {
  // Squaring three times gives the eighth power.
  const Value one = graph.constant(1);
  Value derivative =
      scan([](const Values& s, const Values&) { return CellResult{{square(s[0])}}; }, {x}, {}, {.length = 3}).states[0];
  double factor = 1;
  for (int order = 1; order <= 3; ++order) {
    derivative = order == 2 ? vjp(derivative, x, one) : jvp(derivative, x, one);
    factor *= 9 - order;
    const Array expected = map_elements({points}, [&](const double* v) { return factor * std::pow(v[0], 8 - order); });
    EXPECT_TRUE(agree(eval(derivative), expected.tensor(), 1e-12)) << order;
  }
}

TEST_F(Derivatives, JacobiansOfRowsTakeABatchNormAsInInference) {
  const Value normalized = batch_norm(y, graph.constant(Tensor::full({2}, 3)), graph.constant(Tensor({2})),
                                      graph.state("mean", {2}, init::zeros),
                                      graph.state("variance", {2}, init::constant(4)), {.epsilon = 0});
  const Model model(graph, {.precision = DType::float64});
  const Tensor in_training = Program(model, {jacobian(normalized, x)}, {.training = true})({{x, points.tensor()}})[0];
  EXPECT_TRUE(agree(in_training, eval(1.5 * jacobian(y, x)), 1e-12));
}

TEST_F(Derivatives, AreZeroWithoutADependence) {
  EXPECT_EQ(eval(jvp(exp(x), w, w)), Tensor({4, 3}, DType::float64));
  EXPECT_EQ(eval(hvp(sum(w), w, w)), Tensor({3, 2}, DType::float64));
}

TEST_F(Derivatives, RefuseMistakesAtTheCallersLine) {
  EXPECT_BLAMED(jvp(y, x, w), "jvp: w [3, 2] does not broadcast");
  EXPECT_BLAMED(vjp(y, argmax(x), y), "vjp: argmax");
  EXPECT_BLAMED(jvp(y, {x, w}, Values{x}), "jvp: 2 values");
  EXPECT_REFUSED(jacobian(x - mean(x, {0}), x), "mixes the rows");
  EXPECT_REFUSED(jacobian(y, graph.parameter("large", {100, 100}, init::zeros)), "the limit is 4096");
}

}  // namespace
}  // namespace plait

#include "plait/graph/autodiff.h"

#include <cmath>

#include "plait/graph/model.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

class Autodiff : public testing::Test {
 protected:
  Tensor eval(const Value& value) const {
    return Model(graph, {.precision = DType::float64}).eval(value, {{x, uniform_tensor({9, 4}, Random(1))}});
  }

  Graph graph;
  Value t = graph.parameter("t", {}, init::constant(3));
  Value x = graph.input("x", {batch, 4});
};

TEST_F(Autodiff, AddsTheGradientsOfEachUseOfAValue) {
  const Value shared = t * t;
  EXPECT_EQ(eval(grad(shared * shared + shared + t, t)).item(), 4 * 27 + 2 * 3 + 1);
}

TEST_F(Autodiff, DifferentiatesEqualNodesOnceUnlessOneIsAskedFor) {
  const Value first = sin(2 * t);
  const Value second = sin(2 * t);
  const Value loss = 3 * first + 5 * second;
  const Value slope = grad(loss, t);
  EXPECT_EQ(std::ranges::count(ancestors({slope}), "cos", [](const Value& node) { return node.op().name(); }), 1);
  EXPECT_NEAR(eval(slope).item(), 16 * std::cos(6), 1e-12);
  EXPECT_EQ(eval(grad(loss, first)).item(), 3);
  EXPECT_EQ(eval(grad(loss, second)).item(), 5);
  // The first of these twins is computed only in training.
  const Value branch = if_training(square(t), 0);
  EXPECT_EQ(eval(grad(branch + square(t), t)).item(), 6);
}

TEST_F(Autodiff, ReachesInnerValuesAndThroughThem) {
  const Value inner = 2 * t;
  const Value loss = square(inner);
  const std::vector<Value> gradients = grad(loss, {inner, t, inner, loss});
  EXPECT_EQ(eval(gradients[0]).item(), 12);
  EXPECT_EQ(eval(gradients[1]).item(), 24);
  EXPECT_EQ(eval(gradients[2]).item(), 12);
  EXPECT_EQ(eval(gradients[3]).item(), 1);
}

TEST_F(Autodiff, TiedWeightsGetTheSumOfWhatUntiedOnesGet) {
  const Initializer same = init::from(uniform_tensor({4, 3}, Random(2)));
  const Value a = graph.parameter("a", {4, 3}, same);
  const Value b = graph.parameter("b", {4, 3}, same);
  const auto loss = [&](const Value& decoder) {
    return squared_error(matmul(tanh(matmul(x, a)), transpose(decoder)), x);
  };
  EXPECT_TRUE(agree(eval(grad(loss(a), a)), eval(grad(loss(b), a) + grad(loss(b), b)), 1e-14));
}

TEST_F(Autodiff, RepeatsToAnyOrder) {
  Value derivative = t * t * t * t;
  for (const double expected : {108, 108, 72, 24, 0, 0}) {
    derivative = grad(derivative, t);
    EXPECT_EQ(eval(derivative).item(), expected);
  }
}

TEST_F(Autodiff, GivesZerosForWhatTheLossIgnores) {
  const Value unused = graph.parameter("unused", {2, 3}, init::glorot);
  EXPECT_EQ(eval(grad(t * t, unused)), Tensor({2, 3}, DType::float64));
  EXPECT_EQ(eval(grad(sum(to_real(argmax(x))), x)), Tensor({9, 4}, DType::float64));
}

TEST_F(Autodiff, AGradientThatReadsNoInputStillHasTheBatchsRows) {
  EXPECT_EQ(eval(grad(sum(x), x)), Tensor::full({9, 4}, 1, DType::float64));
  EXPECT_EQ(eval(grad(sum(x + t), t)).item(), 36);
}

TEST_F(Autodiff, TheBackwardPassDoesNotWaitForTheLoss) {
  const Value w = graph.parameter("w", {4, 4}, init::glorot);
  const Value y = matmul(x, w);
  const Value loss =
      squared_error(y, x) + softmax_cross_entropy(y, graph.labels("labels")) + 0.1 * mean(abs(y)) + l2(w);
  for (const Value& node : ancestors({grad(loss, y)})) EXPECT_NE(batch_rule_of(node), BatchRule::summed) << node;
}

TEST_F(Autodiff, HandlesAChainTooLongForRecursion) {
  Value chain = t;
  for (int i = 0; i < 30'000; ++i) chain = -chain;
  EXPECT_EQ(eval(grad(chain, t)).item(), 1);
}

TEST_F(Autodiff, BlamesTheCaller) {
  EXPECT_BLAMED(grad(x, t), "grad: ");
  EXPECT_BLAMED(grad(t, graph.labels("labels")), "grad: ");
  EXPECT_BLAMED(grad(t, Graph().constant(1)), "grad: ");
  EXPECT_BLAMED(grad(t, Value()), "grad: ");
}

}  // namespace
}  // namespace plait

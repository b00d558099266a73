#include "plait/optim/gradient_check.h"

#include "tests/optim/support.h"

namespace plait {
namespace {

/// x³, with a gradient that is one part in a million too steep.
const ElementwiseOp kSteepCube("steep_cube", 1, scalar_loops<1, [](auto x) { return x * x * x; }>,
                               [](const Value& node, const Value& upstream, size_t) {
                                 return upstream * 3.000003 * square(node.input(0));
                               });

/// x³, with a right gradient that cannot be differentiated rightly.
const ElementwiseOp kShallowCube("shallow_cube", 1, scalar_loops<1, [](auto x) { return x * x * x; }>,
                                 [](const Value& node, const Value& upstream, size_t) {
                                   return upstream * 3 * node.input(0) * stop_gradient(node.input(0));
                                 });

TEST(GradientCheck, PassesASparseAutoencoderAtAnySeed) {
  Graph g;
  const Value x = g.input("x", {batch, 64});
  const Value w1 = g.parameter("w1", {64, 25}, init::glorot);
  const Value w2 = g.parameter("w2", {25, 64}, init::glorot);
  const Value h = sigmoid(matmul(x, w1) + g.parameter("b1", {25}, init::zeros));
  const Value y = sigmoid(matmul(h, w2) + g.parameter("b2", {64}, init::zeros));
  g.loss(squared_error(y, x) + 1e-4 * (l2(w1) + l2(w2)) + 3 * kl_sparsity(h, 0.01));
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    const GradientCheck check =
        check_gradient(Model(g, {.seed = seed}), {{x, normal_tensor({20, 64}, seed)}}, {.seed = seed});
    EXPECT_LT(check.relative_error, 1e-11) << check;
    EXPECT_EQ(check.entries.size(), 4);
    EXPECT_LT(check.evaluations, 150);
  }
}

/// Its biases are zero and half of its pixels too, so that a relu starts right on its kink.
double conv_net_error(Value (*activation)(const Arg&), Value (*pool)(const Arg&, Extent, Extent, Extent)) {
  Graph g;
  const Value x = g.input("x", {batch, 12, 12, 1});
  const Value maps = conv2d(x, g.parameter("filters", {5, 5, 1, 4}, init::normal(0.1)));
  const Value pooled = pool(activation(maps + g.parameter("bias", {4}, init::zeros)), 2, 0, 0);
  g.loss(softmax_cross_entropy(matmul(flatten(pooled), g.parameter("w", {64, 3}, init::glorot)), g.labels("y")));
  const Tensor images = normal_tensor({6, 12, 12, 1}, 1);
  images.slice(0, 3).copy_from(Tensor({3, 12, 12, 1}));
  return check_gradient(Model(g), {{x, images}, {"y", Tensor::of<int64_t>({6}, {0, 1, 2, 0, 1, 2})}}).relative_error;
}

TEST(GradientCheck, PassesASmoothConvolutionalNet) { EXPECT_LT(conv_net_error(sigmoid, mean_pool), 1e-11); }

TEST(GradientCheck, StepsBetweenKinks) { EXPECT_LT(conv_net_error(relu, max_pool), 1e-9); }

TEST(GradientCheck, HoldsDropoutFixedAndChangesNothing) {
  const SmallNet net(53, 0.5);
  const Model model(net.graph, {.precision = DType::float64});
  const Tensor weights = model.weights().clone();
  const Tensor examples = net.examples.to(DType::float64);
  const int nodes = net.graph.size();
  const GradientCheck check = check_gradient(model, {{net.x, examples}, {net.y, net.labels}},
                                             {.with_respect_to = {net.x, net.hidden, net.w1}, .order = 2});
  EXPECT_LT(check.relative_error, 1e-9) << check;
  EXPECT_EQ(check.entries.size(), 6);
  EXPECT_EQ(model.weights(), weights);
  EXPECT_EQ(examples, net.examples.to(DType::float64));
  EXPECT_EQ(net.graph.size(), nodes);
}

TEST(GradientCheck, FindsASlightErrorAndSaysWhere) {
  Graph g;
  const Value good = g.parameter("good", {50}, init::normal(1));
  const Value bad = g.parameter("bad", {50}, init::normal(1));
  const GradientCheck check = check_gradient(Model(g), {}, {.of = tanh(good) + apply(kSteepCube, bad)});
  EXPECT_GT(check.relative_error, 1e-7);
  EXPECT_LT(check.entries[0].relative_error, 1e-9);
  EXPECT_EQ(check.entries[1].name, "bad [50]");
  EXPECT_GT(check.entries[1].relative_error, 1e-7);
}

TEST(GradientCheck, FindsAnErrorInOneElementOfMany) {
  Graph g;
  const Value w = g.parameter("w", {10000}, init::constant(1));
  g.loss(l2(slice(w, 0, 1)) + l2(stop_gradient(slice(w, 0, 0, 1))));
  EXPECT_GT(check_gradient(Model(g), {}).relative_error, 1e-4);
}

TEST(GradientCheck, FindsAnErrorOfTheSecondOrder) {
  Graph g;
  g.loss(sum(apply(kShallowCube, g.parameter("w", {5}, init::normal(1)))));
  EXPECT_LT(check_gradient(Model(g), {}).relative_error, 1e-9);
  EXPECT_GT(check_gradient(Model(g), {}, {.order = 2}).relative_error, 0.1);
}

TEST(GradientCheck, StaysInsideTheDomainAndNeverPassesANaN) {
  Graph g;
  const Value w = g.parameter("w", {5}, init::uniform(1e-4, 2e-4));
  EXPECT_LT(check_gradient(Model(g), {}, {.of = log(w)}).relative_error, 1e-9);
  EXPECT_EQ(check_gradient(Model(g), {}, {.of = log(-w)}).relative_error, INFINITY);
}

TEST(GradientCheck, RefusesWhatHasNoGradient) {
  using testing::HasSubstr;
  const SmallNet net;
  const auto refused = [&](const GradientCheckOptions& options) {
    return refusal([&] { check_gradient(Model(net.graph), net.feeds, options); });
  };
  EXPECT_THAT(refused({.with_respect_to = {net.y}}), HasSubstr("integers"));
  EXPECT_THAT(refused({.of = argmax(net.logits)}), HasSubstr("integers"));
  EXPECT_THAT(refused({.of = net.x}), HasSubstr("no parameter"));
  EXPECT_THAT(refused({.with_respect_to = {SmallNet().w1}}), HasSubstr("not of the graph"));
  EXPECT_THAT(refused({.order = 0}), HasSubstr("order"));
  EXPECT_THAT(refused({.directions = 0}), HasSubstr("directions"));
}

}  // namespace
}  // namespace plait

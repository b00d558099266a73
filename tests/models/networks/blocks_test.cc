#include <cmath>

#include "plait/graph/autodiff.h"
#include "plait/ops/ops.h"
#include "plait/optim/gradient_check.h"
#include "tests/checks.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// Compares a builder with its formula in ops, at weights that are all unlike, and checks its gradient.
void expect_formula(const Value& built, const Value& formula) {
  const Model model(built.graph(), {.precision = DType::float64});
  model.weights().copy_from(uniform_tensor(model.weights().dims(), Random(1)));
  for (const Value& state : model.states()) init::uniform(0.5, 2)(model[state], Random(2).fork(state.name()));
  const Value x = built.graph()["x"];
  const Feeds feeds{{x, uniform_tensor(x.shape().at(3), Random(3))}};
  EXPECT_TRUE(agree(model.eval(built, feeds), model.eval(formula, feeds), 1e-12));
  EXPECT_LT(check_gradient(model, feeds, {.of = built, .directions = 1}).relative_error, 1e-7);
}

TEST(Blocks, AResidualBlockProjectsItsShortcutOnlyIfTheShapeChanges) {
  for (const auto& [maps, stride] : {std::pair(2, 1), std::pair(3, 1), std::pair(2, 2)}) {
    const Value x = input_of({4, 3, 2});
    const Graph g = x.graph();
    const Value block = residual_block(x, "r", maps, stride);
    const auto layer = [&](const Value& from, const std::string& name, const ConvOptions& sliding) {
      const Value centred = conv2d(from, g[name + ".weights"], sliding) - g[name + ".running_mean"];
      return centred / sqrt(g[name + ".running_variance"] + 1e-5) * g[name + ".scale"] + g[name + ".shift"];
    };
    const Value body = layer(relu(layer(x, "r.first", {.stride = stride, .padding = 1})), "r.second", {.padding = 1});
    const bool same = maps == 2 && stride == 1;
    EXPECT_EQ(g.parameters().size(), same ? 6U : 9U);
    expect_formula(block, relu(body + (same ? x : layer(x, "r.shortcut", {.stride = stride}))));
  }
}

TEST(Blocks, ATransformerBlockIsItsFormula) {
  const Value x = input_of({3, 4});
  const Graph g = x.graph();
  const Value block = transformer_block(x, "t", {.heads = 2, .causal = true, .dropout = 0.1});
  const auto norm = [&](const Value& from, const std::string& name) {
    const Value centred = from - mean(from, {2}, true);
    return centred / sqrt(mean(square(centred), {2}, true) + 1e-5) * g[name + ".scale"] + g[name + ".shift"];
  };
  const auto layer = [&](const Value& from, const std::string& name) {
    return matmul(from, g[name + ".weights"]) + g[name + ".bias"];
  };
  const Value qkv = layer(norm(x, "t.norm1"), "t.attention.qkv");
  const Value mixed = attention(slice(qkv, 2, 0, 4), slice(qkv, 2, 4, 8), slice(qkv, 2, 8), {2, true});
  const Value h = x + layer(mixed, "t.attention.output");
  const Value z = layer(norm(h, "t.norm2"), "t.expand");
  EXPECT_EQ(z.shape(), (Shape{batch, 3, 16}));
  expect_formula(block, h + layer(z * (1 + erf(z / std::sqrt(2.0))) / 2, "t.contract"));
}

TEST(Blocks, BlameTheCaller) {
  const Value x = input_of({3, 4});
  EXPECT_BLAMED(residual_block(x, "r", 4), "residual_block: x [batch, 3, 4] is not [batch, height, width, channels]");
  EXPECT_BLAMED(transformer_block(x, "t", {.heads = 3}), "transformer_block: the width of ");
  EXPECT_BLAMED(self_attention(input_of({4}), "a"), "self_attention: x [batch, 4] is not [batch, time, width]");
  EXPECT_BLAMED(linear(sum(x), "l", 2), "linear: ");
  EXPECT_BLAMED(embedding(x, "e", 5, 2), "embedding: x [batch, 3, 4] must hold integers");
  EXPECT_BLAMED(conv1d(input_of({4}), "c", 2, 3), "conv1d: x [batch, 4] is not [batch, time, features]");
  EXPECT_BLAMED(conv_transpose(x, "u", 2, 2), "conv_transpose: x [batch, 3, 4] is not [batch, height, width");
}

TEST(Layers, AnEmbeddingLooksUpRows) {
  Graph g;
  const Value ids = g.input("ids", {batch, 2}, Kind::integer);
  const Value rows = embedding(ids, "e", 3, 2, init::from(Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, 6})));
  const Value uses = grad(sum(rows), g["e.weights"]);
  EXPECT_TRUE(agree(
      Model(g).eval({rows, uses}, {{ids, Tensor::of<int64_t>({2, 2}, {2, 0, 2, 2})}}),
      {Tensor::of<float>({2, 2, 2}, {5, 6, 1, 2, 5, 6, 5, 6}), Tensor::of<float>({3, 2}, {1, 1, 0, 0, 3, 3})}, 0));
  EXPECT_REFUSED(Model(g).eval(rows, {{ids, Tensor::of<int64_t>({1, 2}, {0, -1})}}),
                 "-1 is not an integer from 0 to 2");
}

TEST(Layers, LinearActsOnTheLastAxis) {
  const Value x = input_of({2, 3});
  const Graph g = x.graph();
  const Value y = linear(x, "l", 4);
  expect_formula(y, sum(reshape(x, {batch, 2, 3, 1}) * g["l.weights"], {2}) + g["l.bias"]);
}

TEST(Layers, Conv1dSlidesAlongTime) {
  const Value x = input_of({3, 2});
  const Graph g = x.graph();
  const Value y = conv1d(x, "c", 4, 2, {.sliding = {.stride = 2, .padding = 1}});
  const Value pairs = reshape(pad(x, {0, 1, 0}, {0, 0, 0}), {batch, 2, 4});
  expect_formula(y, matmul(pairs, reshape(g["c.weights"], {4, 4})) + g["c.bias"]);
}

TEST(Layers, ATransposedConvolutionPaintsAWindowForEachPixel) {
  const Value x = input_of({2, 3, 4});
  const Graph g = x.graph();
  const Value y = conv_transpose(x, "u", 5, 2, {.sliding = {.stride = 2}});
  const Value windows = matmul(x, reshape(g["u.weights"], {20, 4}), {.transpose_b = true});
  const Value painted = transpose(reshape(windows, {batch, 2, 3, 2, 2, 5}), {0, 1, 3, 2, 4, 5});
  expect_formula(y, reshape(painted, {batch, 4, 6, 5}) + g["u.bias"]);
  EXPECT_EQ(conv_transpose(x, "v", 1, 4, {.sliding = {.stride = 2, .padding = 1}}).shape(), (Shape{batch, 4, 6, 1}));
}

TEST(Initializers, ScaleWithTheInputsOfAUnit) {
  const Tensor filters({3, 2, 50, 40}, DType::float64);
  const auto mean_square = [&] {
    double total = 0;
    for (const double weight : filters.span<double>()) total += weight * weight;
    return total / static_cast<double>(filters.size());
  };
  init::he(filters, Random(1));
  EXPECT_NEAR(mean_square() * 300, 2, 0.1);
  init::fan_in(filters, Random(1));
  EXPECT_NEAR(mean_square() * 300, 1.0 / 3, 0.02);
}

TEST(SharedLayer, UsesOneSetOfWeightsForInputsOfAnyLength) {
  const Value x = input_of({4, 2});
  const Graph g = x.graph();
  const auto inner = shared_layer([](const Value& from) { return linear(from, "l", 2); });
  const auto outer = shared_layer([&](const Value& from) { return batch_norm(inner(tanh(inner(from))), "n"); });
  const Value whole = outer(x);
  const Value tail = outer(slice(x, 1, 1));
  EXPECT_EQ(g.parameters().size(), 4U);
  EXPECT_EQ(g.states().size(), 2U);
  expect_formula(tail, slice(whole, 1, 1));

  const Value elsewhere = input_of({7});
  inner(elsewhere);
  EXPECT_EQ(elsewhere.graph()["l.weights"].shape(), (Shape{7, 2}));
  EXPECT_REFUSED(inner(flatten(x)), "made l.weights [2, 2], but this one needs [8, 2]");
}

TEST(SharedLayer, SharesNoNameByAccident) {
  const Value x = input_of({2});
  dense(x, "taken", 2);
  EXPECT_REFUSED(shared_layer([](const Value& y) { return dense(y, "taken", 2); })(x), "is taken");
  EXPECT_REFUSED(shared_layer([](const Value& y) { return dense(dense(y, "twice", 2), "twice", 2); })(x), "is taken");
  shared_layer([](const Value& y) { return dense(y, "own", 2); })(x);
  EXPECT_REFUSED(dense(x, "own", 2), "is taken");
}

}  // namespace
}  // namespace plait::test

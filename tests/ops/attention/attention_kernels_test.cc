#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/graph/runtime/profile.h"
#include "plait/ops/common/composed_op.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

struct HeadSizes {
  int64_t queries;
  int64_t keys;
  int64_t width;
  int64_t value_width;
};

/// The results of a node as its composed form gives them.
std::vector<Value> composed_form(const Value& node) {
  return dynamic_cast<const ComposedOp&>(node.op()).composed(node.inputs(), node.attributes());
}

TEST(AttentionKernels, AgreeWithTheComposedFormAcrossBlocksAndVectors) {
  const std::vector<HeadSizes> all_sizes{{1, 1, 1, 1},    {49, 49, 16, 16}, {64, 64, 8, 8},    {33, 20, 40, 7},
                                         {17, 70, 3, 50}, {1, 300, 5, 5},   {18, 18, 128, 128}};
  for (const HeadSizes& sizes : all_sizes) {
    for (const int variant : {0, 1, 2, 3}) {
      Graph g;
      const Value q = g.input("q", {batch, sizes.queries, 2 * sizes.width});
      const Value k = g.input("k", {batch, sizes.keys, 2 * sizes.width});
      const Value v = g.input("v", {batch, sizes.keys, 2 * sizes.value_width});
      const Value upstream = g.input("upstream", {batch, sizes.queries, 2 * sizes.value_width});
      AttentionOptions options{.heads = 2, .causal = variant % 2 == 1};
      if (variant >= 2) {
        options.mask = g.input("mask", {batch, 1, variant == 2 ? sizes.queries : 1, sizes.keys}) > 0;
        options.bias = g.parameter("bias", {2, sizes.queries, sizes.keys}, init::normal(1));
        options.dropout = 0.25;
      }
      const Value y = attention(q, k, v, options);
      const Value backward = vjp(y, q, upstream).input(0);
      std::vector<Value> fused{y};
      std::vector<Value> composed = composed_form(y);
      for (const Value& gradient : composed_form(backward)) {
        fused.push_back(result_of(backward, composed.size() - 1));
        composed.push_back(gradient);
      }
      Feeds feeds;
      for (const Value& x : g.inputs()) feeds.emplace_back(x, uniform_tensor(x.shape().at(2), Random(x.id()), -1, 1));
      const auto run = [&](const std::vector<Value>& outputs, DType precision, const Execution& execution) {
        return Program(Model(g, {.precision = precision, .execution = execution}), outputs, {.training = true})(feeds);
      };
      SCOPED_TRACE(text(q, ' ', v, " variant ", variant));
      const std::vector<Tensor> exact = run(composed, DType::float64, {.plain = true});
      EXPECT_TRUE(agree(run(fused, DType::float32, {.threads = 3}), exact, rounding_of(DType::float32), 0.1));
      EXPECT_TRUE(agree(run(fused, DType::float64, {.tile_rows = 1}), exact, rounding_of(DType::float64), 0.1));
    }
  }
}

TEST(AttentionKernels, NeedMemoryInProportionToTheLength) {
  const auto scratch_bytes = [](int64_t length) {
    Graph g;
    const Value x = g.input("x", {batch, length, 16});
    const Value backward = vjp(attention(x, x * x, -x, {.causal = true, .dropout = 0.1}), x, x);
    int64_t bytes = 0;
    for (const Value& node : ancestors({backward})) {
      EXPECT_LE(node.shape().count(), length * 16) << node;
      if (!node.type().results.empty()) bytes += node.op().kernel({node, DType::float32, 1, true}).scratch_bytes;
    }
    return bytes;
  };
  EXPECT_GT(scratch_bytes(4096), 0);
  EXPECT_LE(scratch_bytes(8192), 2 * scratch_bytes(4096));
}

/// Attention as users and exporters write it, on the heads of one projection.
class WrittenAttention : public testing::Test {
 protected:
  static constexpr int64_t kLength = 19;

  Value heads(int64_t part) const {
    return transpose(reshape(slice(x, 2, 6 * part, 6 * part + 6), {batch, kLength, 2, 3}), {0, 2, 1, 3});
  }

  Value scores() const { return matmul(heads(0), heads(1), {.transpose_b = true}); }

  Value is_later() {
    const Value positions = cumsum(g.constant(Tensor::full({kLength}, 1)), 0);
    return positions > reshape(positions, {kLength, 1});
  }

  /// Checks values and gradients against the formula's own, and returns the profile. Asking for the gradient of the
  /// weights too keeps autodiff from passing them by.
  std::string check(const Value& weights, const Value& values) {
    const Value y = tanh(matmul(weights, values));
    std::vector<Value> variables = g.parameters();
    variables.push_back(x);
    std::vector<Value> fast = grad(l2(y), variables);
    variables.push_back(weights);
    std::vector<Value> written = grad(l2(y), variables);
    fast.push_back(y);
    written.back() = y;
    const Feeds feeds{{x, uniform_tensor(x.shape().at(3), Random(1), -1, 1)}};
    const auto profile = std::make_shared<Profile>();
    const auto run = [&](const std::vector<Value>& outputs, const Execution& execution) {
      return Program(Model(g, {.precision = DType::float64, .execution = execution}), outputs,
                     {.training = true})(feeds);
    };
    EXPECT_TRUE(agree(run(fast, {.profile = profile}), run(written, {.plain = true}), 1e-12));
    return text(*profile);
  }

  static bool has(const std::string& profile, const char* part) { return profile.find(part) != std::string::npos; }

  void expect_fused(const Value& weights, bool causal) {
    const std::string profile = check(weights, heads(2));
    for (const char* absent : {"softmax", "batched_matmul", "slice", "concat"})
      EXPECT_FALSE(has(profile, absent)) << profile;
    EXPECT_EQ(grad(l2(matmul(weights, heads(2))), x).input(0).input(0).attributes().flag("causal"), causal);
  }

  Graph g;
  Value x = g.input("x", {batch, kLength, 18});
};

TEST_F(WrittenAttention, IsFusedWithItsScaleAnywhere) {
  expect_fused(softmax(scores() / sqrt(g.constant(3))), false);
  expect_fused(softmax(matmul(heads(0) * 0.5, 0.7 * transpose(heads(1), {0, 1, 3, 2}))), false);
}

TEST_F(WrittenAttention, IsCausalWithAConstantMaskOrBias) {
  expect_fused(softmax(where(is_later(), -HUGE_VAL, scores() * 0.3)), true);
  expect_fused(softmax(where(1 - is_later(), scores(), std::numeric_limits<float>::lowest())), true);
  expect_fused(dropout(softmax(where(is_later(), -HUGE_VAL, 0.0) + scores()), 0.2), true);
  const Value weights = softmax(scores() + where(is_later(), -HUGE_VAL, 0.0));
  expect_fused(where(not_equal(weights, weights), 0.0, weights), true);
}

TEST_F(WrittenAttention, KeepsOtherMasksAndBiases) {
  expect_fused(softmax(where(is_later(), -2.0, scores())), false);
  // The last query sees no key, and weighs them all alike.
  expect_fused(softmax(where(is_later(), scores(), -1e9)), false);
  const Value bias = g.parameter("bias", {2, 1, kLength}, init::normal(1));
  expect_fused(softmax(where(is_later(), -HUGE_VAL, scores()) + bias + 1), true);
}

TEST_F(WrittenAttention, IsFusedWhereverItsOperandsLie) {
  const Value by_head = transpose(reshape(x, {batch, kLength, 2, 9}), {0, 2, 1, 3});
  const Value weights = softmax(matmul(sin(heads(2)), slice(by_head, 3, 3, 6), {.transpose_b = true}));
  EXPECT_FALSE(has(check(weights, by_head), "softmax"));
  EXPECT_FALSE(has(check(softmax(matmul(x, x, {.transpose_b = true})), x), "softmax"));
  const auto stacked = [&](int64_t part) { return reshape(heads(part), {batch * 2, kLength, 3}); };
  EXPECT_FALSE(has(check(softmax(matmul(stacked(1), stacked(0), {.transpose_b = true})), stacked(2)), "softmax"));
}

TEST_F(WrittenAttention, ReadsPartsThatArePickedByIndex) {
  const auto part = [&](int64_t index) {
    const Value position = g.constant(Tensor::of<int64_t>({}, std::vector{index}));
    return transpose(gather(reshape(x, {batch, kLength, 3, 2, 3}), position, 2), {0, 2, 1, 3});
  };
  EXPECT_FALSE(has(check(softmax(matmul(part(0), part(1), {.transpose_b = true})), part(2)), "gather"));
  EXPECT_FALSE(has(check(softmax(matmul(part(2), part(1), {.transpose_b = true})), part(-3)), "softmax"));
}

TEST_F(WrittenAttention, IsLeftAloneIfItIsAnotherFormula) {
  const Value bias = g.parameter("bias", {kLength}, init::normal(1));
  EXPECT_TRUE(has(check(softmax(where(is_later(), -2.0, scores()) + bias), heads(2)), "softmax"));
  EXPECT_TRUE(has(check(softmax((scores() + bias) * 2), heads(2)), "softmax"));
  EXPECT_TRUE(has(check(softmax(scores() * bias), heads(2)), "softmax"));
}

TEST_F(WrittenAttention, StillHasAGradientForASliceOfTheProjection) {
  const std::vector<Value> parts = split(x, 6, 2);
  const Value loss = l2(attention(parts[0], parts[1], parts[2], {.heads = 2}));
  const std::vector<Tensor> both = Model(g).eval({grad(loss, parts[1]), slice(grad(loss, x), 2, 6, 12)},
                                                 {{x, uniform_tensor(x.shape().at(3), Random(1), -1, 1)}});
  EXPECT_TRUE(agree(both[0], both[1], 1e-6));
  EXPECT_NE(both[0], Tensor(both[0].dims()));
}

}  // namespace
}  // namespace plait

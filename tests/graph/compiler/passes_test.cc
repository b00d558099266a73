#include "plait/graph/compiler/passes.h"

#include "plait/graph/autodiff.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

/// The ops that compute `values`, but for the leaves, in order.
std::string ops_of(const std::vector<Value>& values) {
  std::string names;
  for (const Value& node : ancestors(values)) {
    if (!is_leaf(node)) names += (names.empty() ? "" : " ") + node.op().name();
  }
  return names;
}

class Passes : public testing::Test {
 protected:
  static std::string simplified(const Value& value, bool training = false) {
    RuleCounts counts;
    return ops_of(simplify({value}, {.batch = 10, .training = training}, counts));
  }

  Graph graph;
  Value x = graph.input("x", {batch, 6});
  Value w = graph.parameter("w", {2, 3, 4}, init::glorot);
};

TEST_F(Passes, DeadCodeIsLeftBehindAndTheOldGraphIsUntouched) {
  const Value kept = exp(x);
  log(kept);
  const int size = graph.size();
  const Value copy = remove_dead_code({kept})[0];
  EXPECT_EQ(copy.graph().size(), 2);
  EXPECT_EQ(copy.input(0).name(), "x");
  EXPECT_EQ(graph.size(), size);
}

TEST_F(Passes, OnlyEqualNodesAreMerged) {
  EXPECT_EQ(ops_of(merge_common_subexpressions({exp(2 * x), exp(2 * x)})), "multiply exp");
  EXPECT_EQ(ops_of(merge_common_subexpressions({2 * x, 3 * x})), "multiply multiply");
  EXPECT_EQ(ops_of(merge_common_subexpressions({x / 0.0, x / -0.0})), "divide divide");
  EXPECT_EQ(ops_of(merge_common_subexpressions({slice(x, 1, 0, 2), slice(x, 1, 1, 3)})), "slice slice");
  EXPECT_EQ(ops_of(merge_common_subexpressions({dropout(x, 0.5), dropout(x, 0.5)})), "dropout dropout");
  EXPECT_EQ(ops_of(merge_common_subexpressions({exp(x), exp(graph.input("twin", x.shape()))})), "exp exp");
}

TEST_F(Passes, LongConstantsThatDifferOnlyAtTheEndAreNotMerged) {
  const Tensor values({5000});
  const Value first = graph.constant(values);
  values.set(4999, 1);
  const std::vector<Value> merged = merge_common_subexpressions({first, graph.constant(values)});
  EXPECT_NE(merged[0], merged[1]);
}

TEST_F(Passes, ConstantsAreFoldedUnlessTheyWouldGrow) {
  const Value three = graph.constant(3);
  EXPECT_EQ(constant_number(fold_constants({sum(sqrt(square(three) + 16))}, {})[0]), 5);
  EXPECT_EQ(ops_of(fold_constants({x * (three + 1)}, {})), "multiply");
  EXPECT_EQ(ops_of(fold_constants({broadcast_to(three, {1000})}, {})), "broadcast_to");
}

TEST_F(Passes, ArithmeticThatChangesNothingVanishes) {
  EXPECT_EQ(simplified((x + 0) * 1), "");
  EXPECT_EQ(simplified(x * broadcast_to(graph.constant(2), x.shape())), "multiply");
}

TEST_F(Passes, LayoutChangesAreJoinedOrVanish) {
  EXPECT_EQ(simplified(reshape(reshape(x, {batch, 2, 3}), {batch * 3, 2})), "reshape");
  EXPECT_EQ(simplified(flatten(reshape(x, {batch, 2, 3}))), "");
  EXPECT_EQ(simplified(transpose(transpose(w, {1, 2, 0}), {1, 2, 0})), "transpose");
  EXPECT_EQ(simplified(transpose(transpose(w, {1, 2, 0}), {2, 0, 1})), "");
  EXPECT_EQ(simplified(transpose(reshape(x, {batch, 1, 2, 3}), {0, 2, 3, 1})), "reshape");
  EXPECT_EQ(simplified(stop_gradient(slice(pad(x, {0, 0}, {0, 0}), 1, 0))), "");
}

TEST_F(Passes, NoiseRemainsOnlyForTraining) {
  const Value noisy = random_shift(reshape(dropout(x, 0.5), {batch, 2, 3, 1}), 1);
  EXPECT_EQ(simplified(noisy), "reshape");
  EXPECT_EQ(simplified(noisy, true), "dropout reshape random_shift");
}

TEST_F(Passes, TheRulesComeToRest) {
  const Value weights = graph.parameter("weights", {6, 6}, init::glorot);
  const Value images = transpose(reshape(sigmoid(matmul(x, weights) + 1), {batch, 2, 3, 1}), {0, 2, 1, 3});
  const Value loss = l2(conv2d(images, reshape(w, {2, 2, 1, 6}))) + l2(matmul(x, transpose(weights)));
  const Target target{.batch = 10, .training = true};
  RuleCounts counts;
  const std::vector<Value> once = simplify(grad(loss, {w, weights}), target, counts);
  EXPECT_FALSE(counts.empty());
  counts.clear();
  simplify(once, target, counts);
  EXPECT_TRUE(counts.empty());
}

TEST_F(Passes, SimplifyingGivesTheSameGraphForEveryMachineAndBatch) {
  const Value narrow = matmul(graph.input("wide", {batch, 320}), graph.parameter("narrow", {320, 3}, init::glorot));
  const Target large{.batch = 1000, .threads = 64, .machine = {.vector_bytes = 64}};
  RuleCounts counts;
  EXPECT_EQ(ops_of(simplify({mean(narrow)}, large, counts)),
            ops_of(simplify({mean(narrow)}, {.batch = 1, .machine = {.vector_bytes = 16}}, counts)));
  EXPECT_EQ(ops_of(lower({narrow}, large, counts)), "transpose matmul");
  EXPECT_EQ(counts["transpose-to-fill-lanes"], 1);
  EXPECT_EQ(ops_of(lower({narrow}, {.batch = 1}, counts)), "matmul");
}

TEST_F(Passes, RulesAreTriedInTheOrderOfTheirNamesUnlessDisabled) {
  const RewriteRule second("test-b", [](const Value& node, Rewriter& rewriter) {
    return node.op().name() == "abs" ? sqrt(square(rewriter[node.input(0)])) : Value();
  });
  const RewriteRule first("test-a", [](const Value& node, Rewriter& rewriter) {
    return node.op().name() == "abs" ? rewriter[node.input(0)] * sign(rewriter[node.input(0)]) : Value();
  });
  RuleCounts counts;
  EXPECT_EQ(ops_of(simplify({abs(x)}, {}, counts)), "sign multiply");
  EXPECT_EQ(ops_of(simplify({abs(x)}, {.disabled = {"test-a"}}, counts)), "square sqrt");
  EXPECT_EQ(counts, (RuleCounts{{"test-a", 1}, {"test-b", 1}}));
}

TEST_F(Passes, AFaultyRuleIsNamed) {
  const RewriteRule wrong("test-wrong", [](const Value& node, Rewriter& rewriter) {
    return node.op().name() == "abs" ? sum(rewriter[node.input(0)]) : Value();
  });
  EXPECT_REFUSED(simplified(abs(x)), "test-wrong");
  const RewriteRule stale(
      "test-stale", [](const Value& node, Rewriter&) { return node.op().name() == "sign" ? node.input(0) : Value(); });
  EXPECT_REFUSED(simplified(sign(x)), "test-stale returned a value of the old graph");
}

}  // namespace
}  // namespace plait

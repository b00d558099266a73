#include <limits>

#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

TEST(Attention, DropsWeightsOnlyInTraining) {
  // Equal scores weigh each of four keys by a quarter, and the identity as values shows those weights.
  Graph graph;
  const Value q = graph.input("q", {batch, 4, 2});
  const Value identity = one_hot(graph.constant(Tensor::of({1, 4}, Dims{0, 1, 2, 3})), 4);
  const Value weights = attention(q, q, identity, {.dropout = 0.5});
  const Feeds feeds{{q, Tensor({50, 4, 2})}};
  const Model model(graph);
  EXPECT_TRUE(agree(model.eval(weights, feeds), Tensor::full({50, 4, 4}, 0.25), 1e-6));

  Program training(model, {weights}, {.training = true});
  const std::vector<double> dropped = elements_of(training(feeds)[0]);
  const auto zeros = std::ranges::count(dropped, 0.0);
  EXPECT_NEAR(zeros, 400, 60);
  EXPECT_EQ(zeros + std::ranges::count(dropped, 0.5), 800);
}

TEST(Attention, BlamesTheCaller) {
  Graph graph;
  const Value x = graph.input("x", {batch, 5, 6});
  const Value y = graph.input("y", {batch, 3, 4});
  const Value keys = graph.input("keys", {batch, 5});
  EXPECT_BLAMED(attention(keys, x, x), "attention: keys [batch, 5] is not [batch, time, width]");
  EXPECT_BLAMED(attention(x, x, x, {.heads = 0}), "attention: there must be at least one head");
  EXPECT_BLAMED(attention(x, x, x, {.heads = 4}), "attention: the width of x [batch, 5, 6] cannot be shared among 4");
  EXPECT_BLAMED(attention(x, y, y), "attention: the queries x [batch, 5, 6] and the keys y [batch, 3, 4] differ");
  EXPECT_BLAMED(attention(x, x, y), "attention: the keys x [batch, 5, 6] and the values y [batch, 3, 4] differ");
  EXPECT_BLAMED(attention(x, x, x, {.mask = keys}), "attention: keys [batch, 5] does not broadcast to");
  EXPECT_BLAMED(attention(x, x, x, {.dropout = 1}), "attention: ");
}

TEST(Attention, RefusesAMaskThatIsMeantToBeAdded) {
  Graph graph;
  const Value x = graph.input("x", {batch, 2, 1});
  const Tensor added = Tensor::of<float>({2}, {0, -std::numeric_limits<float>::infinity()});
  const Value constant = graph.constant(added);
  EXPECT_BLAMED(attention(x, x, x, {.mask = constant}), "attention: the mask has a negative number");
  const Value y = attention(x * 0, x, x, {.mask = graph.input("mask", {2})});
  const Tensor rows = Tensor::of<float>({1, 2, 1}, {3, 5});
  const Model model(graph);
  EXPECT_REFUSED(model.eval(y, {{x, rows}, {"mask", added}}), "as .bias");
  EXPECT_EQ(model.eval(y, {{x, rows}, {"mask", Tensor::of<float>({2}, {0, 0.5})}}), Tensor::full({1, 2, 1}, 5));
}

}  // namespace
}  // namespace plait

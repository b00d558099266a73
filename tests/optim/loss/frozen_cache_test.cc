#include <atomic>

#include "tests/optim/support.h"

namespace plait {
namespace {

std::atomic<int64_t> counted_elements = 0;

/// Passes its input on, and counts the elements.
const ElementwiseOp kCounted("counted", 1, scalar_loops<1, [](auto x) { return ++counted_elements, x; }>,
                             [](const Value&, const Value& upstream, size_t) { return upstream; });

/// A frozen layer of 30 rows by 8 units, under a trained one.
struct TwoLayers {
  explicit TwoLayers(int64_t features, bool noisy = false)
      : x(graph.input("x", {batch, features})),
        frozen(graph.parameter("frozen", {features, 8}, init::glorot)),
        feeds{{x, normal_tensor({30, features}, 1)}, {"y", normal_tensor({30, 2}, 2)}} {
    const Value hidden = apply(kCounted, matmul(noisy ? dropout(x, 0.5) : x, frozen));
    const Value output = matmul(hidden, graph.parameter("trained", {8, 2}, init::glorot));
    graph.loss(squared_error(output, graph.input("y", {batch, 2})) + l2(frozen));
  }

  /// How many times the frozen layer was computed for all the rows.
  double passes(const Model& model, const Method& method) const {
    counted_elements = 0;
    minimize(model, feeds, method, {.frozen = {frozen}});
    return static_cast<double>(counted_elements) / (30 * 8);
  }

  Graph graph;
  Value x;
  Value frozen;
  Feeds feeds;
};

TEST(FrozenLayers, AreComputedOnceWithTheSameResult) {
  const TwoLayers net(100);
  const Model cached(net.graph, {.precision = DType::float64});
  const Model uncached(net.graph, {.precision = DType::float64, .execution = {.memory_budget = 100}});
  EXPECT_EQ(net.passes(cached, Lbfgs{.iterations = 5}), 1);
  EXPECT_GT(net.passes(uncached, Lbfgs{.iterations = 5}), 5);
  EXPECT_LT(largest_difference(cached.weights(), uncached.weights()), 1e-10);

  const MinibatchCg minibatches{.epochs = 2, .batch = 16};
  EXPECT_EQ(net.passes(cached, minibatches), 2);
  EXPECT_GT(net.passes(uncached, minibatches), 6);
  EXPECT_LT(largest_difference(cached.weights(), uncached.weights()), 1e-8);
}

TEST(FrozenLayers, AreNotKeptWhenCheapOrRandom) {
  for (const TwoLayers& net : {TwoLayers(2), TwoLayers(100, true)}) {
    EXPECT_GT(net.passes(Model(net.graph), Cg{.iterations = 2}), 2);
  }
}

TEST(FrozenLayers, FollowWeightsAndDataThatAreChangedInPlace) {
  const TwoLayers net(100);
  const Model model(net.graph, {.precision = DType::float64});
  ModelObjective objective(model, {.frozen = {net.frozen}, .cache_frozen = true});
  objective.bind(net.feeds);
  objective.evaluate();
  counted_elements = 0;
  objective.evaluate();
  EXPECT_EQ(counted_elements, 0);

  const auto true_loss = [&] { return model.eval(net.graph.loss(), net.feeds).item(); };
  for (const Tensor& changed : {model[net.frozen], net.feeds[0].tensor}) {
    changed.set(changed.size() - 1, 3);
    EXPECT_NEAR(objective.evaluate(), true_loss(), 1e-10);
    changed.set(0, 3);
    const double reached = minimize(objective, Cg{.iterations = 1}).loss;
    EXPECT_NEAR(reached, true_loss(), 1e-10);
  }
}

}  // namespace
}  // namespace plait

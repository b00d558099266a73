#include <cmath>

#include "plait/graph/autodiff.h"
#include "tests/checks.h"
#include "tests/optim/support.h"
#include "tests/temporary_folder.h"
#include "tests/thread_workers.h"

namespace plait {
namespace {

Value with_batch_norm(const Value& x, const std::string& name) {
  Graph graph = x.graph();
  const Shape channels{x.shape().back()};
  const Value scale = graph.parameter(name + ".scale", channels, init::constant(1));
  const Value shift = graph.parameter(name + ".shift", channels, init::zeros);
  const Value running_mean = graph.state(name + ".running_mean", channels, init::zeros);
  return batch_norm(x, scale, shift, running_mean,
                    graph.state(name + ".running_variance", channels, init::constant(1)));
}

/// A net with batch norm, and a state that counts the commits.
struct NormalizedNet {
  NormalizedNet()
      : x(graph.input("x", {batch, 40})),
        commits(graph.state("commits", {}, init::zeros)),
        examples(normal_tensor({25, 40}, 1)),
        feeds{{x, examples}, {"y", normal_tensor({25, 2}, 2)}} {
    const Value hidden = tanh(with_batch_norm(matmul(x, graph.parameter("first", {40, 4}, init::glorot)), "norm"));
    const Value output = matmul(hidden, graph.parameter("last", {4, 2}, init::glorot));
    graph.loss(squared_error(output, graph.input("y", {batch, 2})));
    graph.update(commits, commits + 1);
  }

  Graph graph;
  Value x, commits;
  Tensor examples;
  Feeds feeds;
};

std::vector<Method> methods_for_state() {
  return {Sgd{.epochs = 2, .batch = 8, .weight_decay = 0.1}, Adam{.epochs = 2, .batch = 8}, Lbfgs{.iterations = 8},
          Cg{.iterations = 8}};
}

TEST(TrainedState, IsCommittedOnceAStepAndResumesToTheSameBits) {
  const NormalizedNet net;
  const TemporaryFolder folder;
  for (const Method& method : methods_for_state()) {
    const Model unbroken(net.graph);
    save(checkpoint_at(3, unbroken, net.feeds, method), folder / "checkpoint");
    EXPECT_EQ(unbroken[net.commits].item(), 8);
    const Model resumed(net.graph);
    minimize(resumed, net.feeds, method, {.resume = load_archive(folder / "checkpoint")});
    EXPECT_EQ(resumed.weights(), unbroken.weights());
  }
}

TEST(TrainedState, ComesFromThePointThatALineSearchAccepts) {
  // At a kink no point is flat enough, so the search goes on past its best one.
  Graph graph;
  const Value w = graph.parameter("w", {3}, init::normal(1));
  const Value copy = graph.state("copy", {3}, init::zeros);
  graph.update(copy, w);
  graph.loss(sum(abs(w)));
  const Model model(graph);
  const auto compare = [&](Progress&) { EXPECT_EQ(model[copy], model[w]); };
  EXPECT_GT(minimize(model, {}, Cg{.iterations = 10}, {.on_step = compare}).steps, 2);
}

TEST(TrainedState, MayChangeTheLossBetweenLineSearches) {
  Graph graph;
  const Value w = graph.parameter("w", {}, init::zeros);
  const Value target = graph.state("target", {}, init::constant(1));
  graph.update(target, target + 1);
  graph.loss(square(w - target));
  const Model model(graph, {.precision = DType::float64});
  minimize(model, {}, Cg{.iterations = 4});
  EXPECT_EQ(model[target].item(), 5);
  EXPECT_NEAR(model[w].item(), 4, 0.2);
}

TEST(TrainedState, IsThatOfOneProcessOnThreeRanks) {
  const NormalizedNet net;
  const Sgd method{.epochs = 2, .batch = 8};
  const Model alone(net.graph, {.precision = DType::float64});
  minimize(alone, net.feeds, method);
  ThreadWorkers::run(3, {.threads = 1}, [&](const Execution& execution) {
    const Model shared(net.graph, {.precision = DType::float64, .execution = execution});
    minimize(shared, net.feeds, method);
    EXPECT_TRUE(agree(shared.weights(), alone.weights(), 1e-12));
  });
}

TEST(TrainedState, IsLeftAloneByABadBatch) {
  // The second outlier leaves the loss finite, but not the variance.
  for (const double outlier : {double{NAN}, 1e25}) {
    const NormalizedNet net;
    net.examples.set(0, outlier);
    const Model model(net.graph);
    ModelObjective objective(model);
    objective.bind(net.feeds);
    const auto stepper = make_stepper(objective, Sgd{}, 1);
    objective.select(std::vector<int64_t>{1, 2, 3});
    ASSERT_TRUE(stepper->step());
    const Archive saved = stepper->state();
    const Tensor before = model.weights().clone();

    objective.select(std::vector<int64_t>{0, 1, 2});
    EXPECT_FALSE(stepper->step());
    EXPECT_THAT(stepper->summary().divergence, testing::HasSubstr("finite"));
    EXPECT_EQ(model.weights(), before);

    objective.select(std::vector<int64_t>{4, 5, 6});
    EXPECT_TRUE(stepper->step());
    EXPECT_EQ(model[net.commits].item(), 2);
    stepper->restore(saved);
    EXPECT_EQ(model.weights(), before);
  }
}

TEST(TrainedState, GoesBackWithTheWeightsAfterADivergence) {
  Graph graph;
  const Value w = graph.parameter("w", {}, init::constant(1));
  const Value steps = graph.state("steps", {}, init::zeros);
  graph.update(steps, steps + 1);
  graph.loss(mean(square(w * graph.input("x", {batch}))));
  const Model model(graph);
  // Each step multiplies the weight by -4.
  const Sgd method{.epochs = 100, .batch = 2, .rate = 2.5, .momentum = 0};
  const Summary summary = divergence_of([&] { minimize(model, {{"x", Tensor::full({2}, 1)}}, method); });
  EXPECT_EQ(model[steps].item(), summary.steps - 1);
  EXPECT_EQ(model[w].item(), std::pow(-4, model[steps].item()));
}

TEST(TrainedState, IsUpdatedOnlyInLayersThatTheLossUsesAndUnlessFrozen) {
  NormalizedNet net;
  with_batch_norm(net.graph.input("unfed", {batch, 3}), "other");
  const Model model(net.graph);
  minimize(model, net.feeds, Sgd{.epochs = 1, .batch = 25}, {.frozen = {net.commits}});
  EXPECT_NE(model["norm.running_mean"], Tensor({4}));
  EXPECT_EQ(model["other.running_mean"], Tensor({3}));
  EXPECT_EQ(model[net.commits].item(), 0);
  EXPECT_REFUSED(minimize(model, net.feeds, Sgd{}, {.trained = {net.commits}}), "it is a state");
}

TEST(TrainedState, IsTheSameWithFrozenLayersCached) {
  const NormalizedNet net;
  const auto train = [&](int64_t budget) {
    const Model model(net.graph, {.precision = DType::float64, .execution = {.memory_budget = budget}});
    minimize(model, net.feeds, Lbfgs{.iterations = 4}, {.trained = {net.graph["last"]}});
    EXPECT_NE(model["norm.running_mean"].at(0), 0);
    return model.weights();
  };
  EXPECT_TRUE(agree(train(1 << 20), train(0), 1e-10));
}

TEST(TrainedState, HasTheStatisticsOfAllRowsAfterALineSearchOnThem) {
  const NormalizedNet net;
  for (const Method& method : {Method(Lbfgs{.iterations = 3}), Method(Cg{.iterations = 3})}) {
    const Model model(net.graph);
    minimize(model, net.feeds, method);
    const Value h = matmul(net.x, net.graph["first"]);
    EXPECT_TRUE(agree(model["norm.running_mean"], model.eval(mean(h, {0}), net.feeds), 1e-5));
    const Value variance = sum(square(h - mean(h, {0})), {0}) / 24;
    EXPECT_TRUE(agree(model["norm.running_variance"], model.eval(variance, net.feeds), 1e-5));
  }
}

TEST(TrainedState, NeedsTwoElementsForEachChannelOfABatchNorm) {
  const NormalizedNet net;
  EXPECT_REFUSED(minimize(Model(net.graph), net.feeds, Sgd{.batch = 1}),
                 "at least 2 for the batch norm that keeps norm.");
  const Value loss = mean(square(with_batch_norm(reshape(net.x, {batch, 10, 4}), "wide") - 1));
  EXPECT_EQ(minimize(Model(net.graph), net.feeds, Sgd{.epochs = 1, .batch = 1}, {.loss = loss}).steps, 25);
}

TEST(TrainedState, IsUpdatedForALossThatReadsOnlyADerivative) {
  Graph graph;
  const Value x = graph.input("x", {batch, 3});
  graph.loss(mean(square(jvp(with_batch_norm(x, "norm"), x, square(x)) - 1)));
  const Model model(graph);
  const Feeds feeds{{x, normal_tensor({6, 3}, 1)}};
  minimize(model, feeds, Sgd{.epochs = 1, .batch = 6});
  EXPECT_TRUE(agree(model["norm.running_mean"], model.eval(0.1 * mean(x, {0}), feeds), 1e-5));
}

}  // namespace
}  // namespace plait

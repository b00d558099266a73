#include "tests/optim/support.h"

namespace plait {
namespace {

using testing::HasSubstr;

const TrainOptions kStop{.on_divergence = OnDivergence::stop};

/// A graph of one parameter, and a few rows of ones for the minibatch methods to step through.
struct OneWeight {
  explicit OneWeight(double start) : w(graph.parameter("w", {1}, init::constant(start))) {}

  Graph graph;
  Value w;
  Value x = graph.input("x", {batch, 1});
  Feeds feeds = {{x, Tensor::full({4, 1}, 1)}};
};

std::string line_of(const Value& value) { return text("divergence_test.cc:", value.node().site.line(), ": "); }

TEST(Divergence, SgdKeepsTheVeryLastWeightsThatGaveAFiniteLoss) {
  // The weight grows by 1/8 a step until exp overflows: several snapshots after the start.
  OneWeight net(0);
  const Value growth = exp(net.x * net.w);
  net.graph.loss(mean(stop_gradient(growth) * 1e-30) - sum(net.w));
  const Model model(net.graph);
  std::vector<double> weights;
  const Summary summary = divergence_of([&] {
    minimize(model, net.feeds, Sgd{.epochs = 1000, .batch = 3, .rate = 0.125, .momentum = 0},
             {.on_step = [&](Progress&) { weights.push_back(model[net.w].item()); }});
  });
  EXPECT_EQ(summary.stop_reason, StopReason::diverged);
  EXPECT_THAT(summary.divergence,
              testing::EndsWith(text(line_of(growth), "exp gave a non-finite value; the weights are those after ",
                                     summary.steps - 1, " steps")));
  ASSERT_GT(weights.size(), 700);
  EXPECT_EQ(model[net.w].item(), weights[weights.size() - 2]);
}

TEST(Divergence, LeavesWeightsThatTheRunReallyHadWhenACallbackMovesThem) {
  // Repeating the steps without the callback would give multiples of 1/8, which the run never visits.
  OneWeight net(0);
  net.graph.loss(mean(stop_gradient(exp(net.x * net.w)) * 1e-30) - sum(net.w));
  const Model model(net.graph);
  std::vector<double> weights;
  const auto push = [&](Progress&) {
    model[net.w].set(0, model[net.w].item() + 0.01);
    weights.push_back(model[net.w].item());
  };
  const Summary summary = divergence_of(
      [&] { minimize(model, net.feeds, Sgd{.epochs = 1000, .rate = 0.125, .momentum = 0}, {.on_step = push}); });
  EXPECT_THAT(summary.divergence, HasSubstr("the weights are those after 512 steps"));
  EXPECT_EQ(model[net.w].item(), weights.at(511));
}

TEST(Divergence, AGradientThatIsNotFiniteIsTracedToItsOp) {
  // The weight falls by 1/4 a step and meets 0, where the root has no slope.
  OneWeight net(2);
  const Value root = sqrt(net.x * net.w);
  net.graph.loss(sum(net.w) + 1e-20 * mean(root));
  const Model model(net.graph);
  const Summary summary = divergence_of([&] { minimize(model, net.feeds, Sgd{.rate = 0.25, .momentum = 0}); });
  EXPECT_THAT(summary.divergence, HasSubstr(line_of(root)));
  EXPECT_THAT(summary.divergence, HasSubstr("in the gradient for w [1]"));
  EXPECT_EQ(model[net.w].item(), 0);
  EXPECT_EQ(summary.steps, 8);
}

TEST(Divergence, AnUpdateThatOverflowsIsUndone) {
  OneWeight net(1);
  net.graph.loss(1e30 * mean(net.x * net.w));
  const Model model(net.graph);
  EXPECT_EQ(minimize(model, net.feeds, Sgd{.rate = 1e30}, kStop).divergence, "an update gave non-finite weights");
  EXPECT_EQ(minimize(model, net.feeds, Adam{}, kStop).stop_reason, StopReason::diverged);
  EXPECT_EQ(model[net.w].item(), 1);
}

TEST(Divergence, AHarmlessInfinityIsNotBlamed) {
  OneWeight net(-1);
  const Value masked = where(net.x > 0, net.x, log(net.x - 1));
  const Value culprit = log(masked * net.w);
  net.graph.loss(mean(culprit));
  EXPECT_THAT(minimize(Model(net.graph), net.feeds, Lbfgs{}, kStop).divergence, HasSubstr(line_of(culprit) + "log"));
}

TEST(Divergence, AlternatingUndoesTheRound) {
  OneWeight net(0);
  net.graph.loss(mean(net.x * net.w));
  const Model model(net.graph);
  const auto count_up = [&](const Feeds&) {
    model[net.w].set(0, model[net.w].item() < 3 ? model[net.w].item() + 1 : NAN);
  };
  const Summary summary = minimize(model, net.feeds, Alternating{.phases = {count_up}}, kStop);
  EXPECT_THAT(summary.divergence, HasSubstr("parameter w [1] holds a non-finite value"));
  EXPECT_EQ(model[net.w].item(), 3);
  EXPECT_EQ(summary.loss, 3);
}

}  // namespace
}  // namespace plait

// The steppers that remember a gradient must notice when the user changes the weights or the data between steps.

#include <cmath>

#include "tests/optim/support.h"
#include "tests/thread_workers.h"

namespace plait {
namespace {

/// An L-BFGS loop of one's own, on 40 selected rows and with the first layer's weights frozen and cached.
struct OwnLoop {
  explicit OwnLoop(double dropped = 0) : net(53, dropped, 100) {
    objective.bind(net.feeds);
    objective.select(rows);
  }

  void take_steps(int count) const {
    for (int i = 0; i < count; ++i) ASSERT_TRUE(stepper->step());
  }

  SmallNet net;
  Model model{net.graph};
  std::vector<int64_t> rows = Random(1).permutation(40);
  ModelObjective objective{model, {.frozen = {net.w1}, .cache_frozen = true}};
  std::unique_ptr<Stepper> stepper = make_stepper(objective, Lbfgs{});
};

TEST(ChangesBetweenSteps, HaveTheEffectOfARestart) {
  const std::vector<std::function<void(OwnLoop&)>> changes = {
      [](OwnLoop& loop) { loop.model[loop.net.w2].set(3, 2); },
      [](OwnLoop& loop) { loop.model[loop.net.w1].set(3, 2); },
      [](OwnLoop& loop) { loop.net.examples.set(3999, 5); },
      [](OwnLoop& loop) { loop.net.labels.set(0, loop.net.labels.at(0) == 0 ? 1 : 0); },
      [](OwnLoop& loop) { loop.objective.select(std::span(loop.rows).first(30)); },
      [](OwnLoop& loop) { loop.objective.bind(loop.net.feeds); }};
  for (size_t i = 0; i < changes.size(); ++i) {
    OwnLoop silent;
    silent.take_steps(3);
    changes[i](silent);

    OwnLoop fresh;
    changes[i](fresh);
    fresh.model.weights().copy_from(silent.model.weights());
    silent.take_steps(2);
    fresh.take_steps(2);
    EXPECT_EQ(silent.model.weights(), fresh.model.weights()) << i;
  }
}

TEST(ChangesBetweenSteps, ThatLeaveTheBatchAsItWasCostNothing) {
  const OwnLoop undisturbed(0.2);
  undisturbed.take_steps(6);
  OwnLoop loop(0.2);
  for (int step = 0; step < 6; ++step) {
    loop.net.examples.set(4000, step);  // This row is not selected.
    loop.objective.bind(loop.net.feeds);
    loop.objective.select(loop.rows);
    loop.take_steps(1);
  }
  EXPECT_EQ(loop.model.weights(), undisturbed.model.weights());
  EXPECT_EQ(loop.stepper->summary().evaluations, undisturbed.stepper->summary().evaluations);
}

TEST(ChangesBetweenSteps, ANewBatchGetsNewDropoutMasks) {
  OwnLoop loop(0.5);
  const auto loss_at_start = [&, start = loop.model.weights().clone()](std::span<const int64_t> rows) {
    loop.model.weights().copy_from(start);
    loop.objective.select(rows);
    loop.take_steps(1);
    return loop.stepper->summary().loss;
  };
  const double first = loss_at_start(loop.rows);
  EXPECT_EQ(loss_at_start(loop.rows), first);
  loss_at_start(std::span(loop.rows).first(30));
  EXPECT_NE(loss_at_start(loop.rows), first);
}

TEST(ChangesBetweenSteps, AreNoticedAfterARestore) {
  const OwnLoop saved;
  saved.take_steps(3);
  const OwnLoop restored;
  const OwnLoop fresh;
  restored.stepper->restore(saved.stepper->state());
  fresh.model.weights().copy_from(saved.model.weights());
  for (const OwnLoop* loop : {&restored, &fresh}) {
    loop->model[loop->net.w2].set(3, 2);
    loop->take_steps(2);
  }
  EXPECT_EQ(restored.model.weights(), fresh.model.weights());
}

TEST(ChangesBetweenSteps, AreNoticedInAPlainFunction) {
  double centre = 1;
  const auto bowl = [&](const Tensor& point, const Tensor& gradient) {
    gradient.set(0, point.item() - centre);
    return std::pow(point.item() - centre, 2) / 2;
  };
  FunctionObjective objective(bowl, Tensor({1}, DType::float64));
  const auto stepper = make_stepper(objective, Cg{.tolerance = 1e-9});
  for (const double next : {1, 5}) {
    centre = next;
    while (stepper->step()) {
    }
    EXPECT_NEAR(objective.point().item(), centre, 1e-9);
  }
}

TEST(ChangesBetweenSteps, CostAPlainFunctionNoCalls) {
  int calls = 0;
  const auto quartic = [&](const Tensor& point, const Tensor& gradient) {
    ++calls;
    gradient.set(0, 4 * std::pow(point.item(), 3));
    return std::pow(point.item(), 4);
  };
  FunctionObjective objective(quartic, Tensor::full({1}, 3, DType::float64));
  const auto stepper = make_stepper(objective, Lbfgs{});
  for (int step = 0; step < 5; ++step) ASSERT_TRUE(stepper->step());
  EXPECT_EQ(calls, stepper->summary().evaluations);
}

TEST(ChangesBetweenSteps, AreFollowedInDataTooLargeToCompareWhole) {
  constexpr int64_t kRows = 1 << 16;
  Graph g;
  const Value x = g.input("x", {batch, 1});
  const Value w = g.parameter("w", {1}, init::zeros);
  g.loss(mean(square(x - w)));
  const Tensor data = Tensor::full({kRows, 1}, 1, DType::float64);
  ModelObjective objective(Model(g, {.precision = DType::float64}));
  objective.bind({{x, data}});
  const auto stepper = make_stepper(objective, Lbfgs{.tolerance = 1e-9});
  const auto minimum = [&] {
    while (stepper->step()) {
    }
    return objective.point().item();
  };
  EXPECT_NEAR(minimum(), 1, 1e-9);

  const uint64_t fingerprint = objective.fingerprint();
  data.set(3000, 1 + kRows);
  EXPECT_EQ(objective.fingerprint(), fingerprint) << "the test needs an element outside the sample";
  EXPECT_NEAR(minimum(), 2, 1e-9);

  data.copy_from(Tensor::full({kRows, 1}, 5, DType::float64));
  EXPECT_NE(objective.fingerprint(), fingerprint);
  EXPECT_NEAR(minimum(), 5, 1e-9);
}

TEST(ChangesBetweenSteps, OnOneRankRestartAllRanks) {
  const auto train = [](const Execution& execution) {
    const SmallNet net;
    const Tensor examples = spread(net.examples, execution);
    const Model model(net.graph, {.precision = DType::float64, .execution = execution});
    const auto change_first_row = [&](Progress& progress) {
      const bool holds_it = !execution.workers || execution.workers->rank() == 0;
      if (holds_it && progress.summary().steps == 3) examples.held().set(0, 9);
    };
    minimize(model, {{net.x, examples}, {net.y, spread(net.labels, execution)}}, Lbfgs{.iterations = 6},
             {.on_step = change_first_row});
    return model.weights();
  };
  const Tensor expected = train({});
  ThreadWorkers::run(2, {.threads = 1}, [&](const Execution& execution) {
    EXPECT_LT(largest_difference(train(execution), expected), 1e-9);
  });
}

TEST(ChangesBetweenSteps, AreNoticedWhenACallbackMakesThem) {
  const SmallNet net;
  const Model model(net.graph);
  const Model fresh = model.clone();
  const auto change_data = [&](Progress& progress) {
    if (progress.summary().steps != 3) return;
    init::normal(1)(net.examples, Random(9));
    fresh.weights().copy_from(model.weights());
  };
  minimize(model, net.feeds, Lbfgs{.iterations = 6}, {.on_step = change_data});
  minimize(fresh, net.feeds, Lbfgs{.iterations = 3});
  EXPECT_EQ(model.weights(), fresh.weights());
}

}  // namespace
}  // namespace plait

#include <gmock/gmock.h>

#include "plait/ops/ops.h"
#include "plait/optim/optim.h"

namespace plait {
namespace {

/// Training draws `w` from 0 to 1, while the validation rows want 0.5. A state counts the steps.
struct Overshoot {
  Overshoot() {
    Value target = graph.input("target", {batch, 1});
    Value steps = graph.state("steps", {}, init::zeros);
    graph.update(steps, steps + 1);
    graph.loss(squared_error(graph.parameter("w", {1}, init::zeros) + 0 * target, target));
  }

  Model model() const { return Model(graph, {.execution = {.threads = 1}}); }
  static TrainOptions options(int64_t patience) {
    return {.early_stopping = EarlyStopping{{{"target", Tensor::full({3, 1}, 0.5)}}, patience}};
  }

  Graph graph;
  Feeds train{{"target", Tensor::full({4, 1}, 1)}};
  // After n steps, w is 1 - 0.9^n, which of the even n is nearest to 0.5 for 6.
  Sgd method{.epochs = 20, .batch = 2, .rate = 0.1, .momentum = 0};
};

TEST(EarlyStopping, EndsOnTheBestWeightsAndTheirStates) {
  const Overshoot task;
  for (const int64_t patience : {0, 2}) {
    const Model model = task.model();
    const Summary summary = minimize(model, task.train, task.method, Overshoot::options(patience));
    EXPECT_EQ(summary.epochs, patience == 0 ? 20 : 5);
    EXPECT_EQ(summary.stop_reason, patience == 0 ? StopReason::finished : StopReason::stopped_early);
    EXPECT_EQ(summary.best_step, 6);
    EXPECT_NEAR(model["w"].item(), 0.468559, 1e-6);
    EXPECT_EQ(model["steps"].item(), 6);
    EXPECT_NEAR(summary.validation_loss, 0.031441 * 0.031441 / 2, 1e-7);
  }
}

TEST(EarlyStopping, TheLastStepCompetesInTheMiddleOfAnEpoch) {
  const Overshoot task;
  TrainOptions options = Overshoot::options(0);
  options.on_step = [](Progress& progress) {
    if (progress.summary().steps == 7) progress.stop();
  };
  EXPECT_EQ(minimize(task.model(), task.train, task.method, options).best_step, 7);
}

TEST(EarlyStopping, ResumesFromEveryStepToTheSameBits) {
  const Overshoot task;
  std::vector<Archive> checkpoints;
  TrainOptions options = Overshoot::options(2);
  options.on_step = [&](Progress& progress) { checkpoints.push_back(progress.checkpoint()); };
  const Model whole = task.model();
  minimize(whole, task.train, task.method, options);
  ASSERT_EQ(checkpoints.size(), 10U);
  for (const Archive& checkpoint : checkpoints) {
    options = Overshoot::options(2);
    options.resume = checkpoint;
    const Model model = task.model();
    EXPECT_EQ(minimize(model, task.train, task.method, options).steps, 10);
    EXPECT_EQ(model.weights(), whole.weights());
  }
  EXPECT_THAT([&] { minimize(task.model(), task.train, task.method, {.resume = checkpoints[0]}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("early stopping")));
}

TEST(EarlyStopping, AMethodWithoutEpochsIsCheckedAfterEachStep) {
  const Overshoot task;
  const Model model = task.model();
  const ProjectedGradient method{.iterations = 30, .project = [](const Tensor&) {}};
  const Summary summary = minimize(model, task.train, method, Overshoot::options(3));
  EXPECT_EQ(summary.steps, summary.best_step + 3);
  EXPECT_NEAR(model["w"].item(), 0.5, 0.1);
}

}  // namespace
}  // namespace plait

#include "tests/optim/support.h"

namespace plait {
namespace {

TEST(ModelObjective, ItsPointIsTheModelsMemoryAndItsGradientMirrorsIt) {
  const SmallNet net;
  const Model model(net.graph);
  ModelObjective objective(model, {.trained = {net.b2, net.b1}});
  objective.bind(net.feeds);
  EXPECT_EQ(objective.point().bytes(), model[net.b1].bytes());
  ASSERT_EQ(objective.point().size(), 7 + 21 + 3);

  const Tensor gradient({31});
  EXPECT_NEAR(objective.evaluate_into(gradient), net.loss(model), 1e-6);
  const std::vector<Tensor> expected = model.eval(grad(net.graph.loss(), {net.b1, net.b2}), net.feeds);
  EXPECT_LT(largest_difference(gradient.slice(0, 7), expected[0]), 1e-6);
  EXPECT_EQ(gradient.slice(7, 28), Tensor({21}));
  EXPECT_LT(largest_difference(gradient.slice(28, 31), expected[1]), 1e-6);
  EXPECT_EQ(objective.diagnose(), "");
}

TEST(ModelObjective, RefusesMisuse) {
  using testing::HasSubstr;
  const SmallNet net;
  ModelObjective objective((Model(net.graph)));
  EXPECT_THROW(objective.evaluate(), Error);
  objective.bind(net.feeds);
  EXPECT_THAT(refusal([&] { objective.stream_gradient([](const GradientPiece&) {}); }), HasSubstr("evaluate"));
  EXPECT_THAT(refusal([&] { objective.select({}); }), HasSubstr("at least one row"));
  objective.select(std::vector<int64_t>{53});
  EXPECT_THAT(refusal([&] { objective.evaluate(); }), HasSubstr("53"));
}

TEST(ModelObjective, DrawsNewDropoutAtEachEvaluationUnlessTheStepIsSet) {
  const SmallNet net(53, 0.5);
  ModelObjective objective((Model(net.graph)));
  objective.bind(net.feeds);
  const std::vector<double> losses = {objective.evaluate(), objective.evaluate(), objective.evaluate()};
  EXPECT_NE(losses[0], losses[1]);
  EXPECT_NE(losses[1], losses[2]);
  objective.set_step(1);
  EXPECT_EQ(objective.evaluate(), losses[1]);
  EXPECT_EQ(objective.evaluate(), losses[2]);
}

TEST(ModelObjective, NewOnesAndNewSteppersGoOnWithNewDropout) {
  const SmallNet net(53, 0.5);
  const auto weights_after = [&](bool new_objectives, bool new_steppers) {
    const Model model(net.graph);
    std::unique_ptr<ModelObjective> objective;
    std::unique_ptr<Stepper> stepper;
    for (int step = 0; step < 4; ++step) {
      if (new_steppers) stepper.reset();
      if (step == 0 || new_objectives) objective = std::make_unique<ModelObjective>(model);
      objective->bind(net.feeds);
      if (!stepper) stepper = make_stepper(*objective, Sgd{.rate = 0.1, .momentum = 0}, 1);
      EXPECT_TRUE(stepper->step());
    }
    return model.weights();
  };
  EXPECT_EQ(weights_after(true, true), weights_after(false, false));
  EXPECT_EQ(weights_after(false, true), weights_after(false, false));
}

}  // namespace
}  // namespace plait

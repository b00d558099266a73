#include <cmath>

#include "tests/optim/support.h"

namespace plait {
namespace {

/// Runs `update(step, position, gradient with decay)`, which returns the change, on batches of 10 rows in order.
Tensor train_by_formula(const SmallNet& net, int64_t steps, double decay,
                        const std::function<double(int64_t, int64_t, double)>& update) {
  const Model model(net.graph, {.precision = DType::float64});
  const std::vector<Value> gradients = grad(net.graph.loss(), model.parameters());
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t first = step % 6 * 10;
    const int64_t end = std::min<int64_t>(first + 10, 53);
    const std::vector<Tensor> slopes =
        model.eval(gradients, {{net.x, net.examples.slice(first, end)}, {net.y, net.labels.slice(first, end)}});
    for (size_t which = 0; which < slopes.size(); ++which) {
      const Value& parameter = model.parameters()[which];
      const Tensor weights = model[parameter];
      for (int64_t i = 0; i < weights.size(); ++i) {
        const double slope = slopes[which].at(i) + (parameter.name()[0] == 'w' ? decay * weights.at(i) : 0);
        weights.set(i, weights.at(i) + update(step, model.offset(parameter) + i, slope));
      }
    }
  }
  return model.weights();
}

void expect_weights(const SmallNet& net, const Method& method, const Tensor& expected) {
  for (const auto& [precision, tolerance] : {std::pair(DType::float64, 1e-12), std::pair(DType::float32, 1e-5)}) {
    const Model model(net.graph, {.precision = precision});
    minimize(model, net.feeds, method);
    EXPECT_LT(largest_difference(model.weights(), expected), tolerance);
  }
}

TEST(Sgd, FollowsItsFormula) {
  const SmallNet net;
  std::map<int64_t, double> velocity;
  const Tensor expected = train_by_formula(net, 18, 0.01, [&](int64_t step, int64_t i, double slope) {
    velocity[i] = (step < 4 ? 0.5 : 0.9) * velocity[i] + (step < 12 ? 0.1 : 0.05) * slope;
    return -velocity[i];
  });
  expect_weights(net, Sgd{3, 10, "0.1,0.5@2", "0.5,0.9@5", 0.01, Sampling::in_order}, expected);
}

TEST(Sgd, FollowsTheFormulasOfNesterovAndOfPyTorch) {
  const SmallNet net;
  for (const bool nesterov : {false, true}) {
    for (const bool outside : {false, true}) {
      std::map<int64_t, double> velocity;
      const Tensor expected = train_by_formula(net, 18, 0.01, [&](int64_t step, int64_t i, double slope) {
        const double rate = step < 12 ? 0.1 : 0.05;
        const double added = outside ? slope : rate * slope;
        velocity[i] = 0.9 * velocity[i] + added;
        return -(outside ? rate : 1) * (nesterov ? 0.9 * velocity[i] + added : velocity[i]);
      });
      Sgd method{3, 10, "0.1,0.5@2", 0.9, 0.01, Sampling::in_order};
      method.nesterov = nesterov;
      method.rate_outside = outside;
      expect_weights(net, method, expected);
    }
  }
}

/// Takes 12 steps on the batches of `train_by_formula`, each after a call of `before`.
Tensor train_by_stepper(const SmallNet& net, const auto& method, const std::function<void(Stepper&, int64_t)>& before) {
  const Model model(net.graph, {.precision = DType::float64});
  ModelObjective objective(model);
  objective.bind(net.feeds);
  const std::unique_ptr<Stepper> stepper = make_stepper(objective, method, 6);
  Sampler sampler(53, 10, 1, Sampling::in_order);
  for (int64_t step = 0; step < 12; ++step) {
    before(*stepper, step);
    objective.select(sampler.rows_of(step));
    EXPECT_TRUE(stepper->step());
  }
  return model.weights();
}

TEST(Sgd, TakesNewSettingsAtEachStepAndForSomeParameters) {
  const SmallNet net;
  const int64_t first_of_w2 = Model(net.graph).offset(net.w2);
  std::map<int64_t, double> velocity;
  const Tensor expected = train_by_formula(net, 12, 0.01, [&](int64_t step, int64_t i, double slope) {
    velocity[i] = i < first_of_w2 ? 0.9 * velocity[i] + slope : 0.5 * velocity[i] + 0.75 * slope;
    return -0.1 / (step + 1.0) * velocity[i];
  });
  const auto before = [&](Stepper& stepper, int64_t step) {
    if (step == 0) stepper.adjust({.momentum = 0.5, .dampening = 0.25}, {net.w2, net.b2});
    stepper.adjust({.rate = 0.1 / (step + 1.0), .weight_decay = 0.01});
  };
  EXPECT_LT(largest_difference(train_by_stepper(net, Sgd{.momentum = 0.9, .rate_outside = true}, before), expected),
            1e-12);
}

TEST(Adam, GoesOnFromMomentsThatTheCallerWrote) {
  const SmallNet net;
  std::map<int64_t, double> mean;
  std::map<int64_t, double> square;
  const Tensor expected = train_by_formula(net, 12, 0, [&](int64_t step, int64_t i, double slope) {
    mean[i] = 0.8 * (step == 2 ? 0.25 : mean[i]) + 0.2 * slope;
    square[i] = 0.99 * (step == 2 ? 0.25 : square[i]) + 0.01 * slope * slope;
    const int64_t updates = step + (step < 2 ? 1 : 6);
    const double correction = std::sqrt(1 - std::pow(0.99, updates)) / (1 - std::pow(0.8, updates));
    return -0.01 * correction * mean[i] / (std::sqrt(square[i]) + 1e-3);
  });
  const auto before = [&](Stepper& stepper, int64_t step) {
    if (step == 0) stepper.adjust({.momentum = 0.8, .beta2 = 0.99, .epsilon = 1e-3});
    if (step != 2) return;
    for (const Tensor& moment : stepper.moments()) std::ranges::fill(moment.span<double>(), 0.25);
    stepper.adjust({.updates = 7});
  };
  EXPECT_LT(
      largest_difference(train_by_stepper(net, Adam{.rate = 0.01, .uncorrected_epsilon = true}, before), expected),
      1e-12);
}

TEST(Steppers, RefuseSettingsThatTheyLack) {
  const SmallNet net;
  ModelObjective objective((Model(net.graph)));
  const auto refusal_of = [](const std::unique_ptr<Stepper>& stepper, const Adjustment& adjustment) {
    return refusal([&] { stepper->adjust(adjustment); });
  };
  EXPECT_THAT(refusal_of(make_stepper(objective, Lbfgs{}), {.rate = 1}), testing::HasSubstr("only SGD and Adam"));
  EXPECT_THAT(refusal_of(make_stepper(objective, Sgd{}, 1), {.beta2 = 0.9}), testing::HasSubstr("belong to Adam"));
  EXPECT_THAT(refusal_of(make_stepper(objective, Sgd{.momentum = 0}, 1), {.momentum = 0.9}),
              testing::HasSubstr("no velocity"));
  EXPECT_THAT(refusal_of(make_stepper(objective, Adam{}, 1), {.nesterov = true}), testing::HasSubstr("belong to SGD"));
  EXPECT_THAT(refusal_of(make_stepper(objective, Adam{}, 1), {.rate = -1}), testing::HasSubstr("`rate` must be"));
}

TEST(Adam, FollowsItsFormula) {
  const SmallNet net;
  std::map<int64_t, double> mean;
  std::map<int64_t, double> square;
  const Tensor expected = train_by_formula(net, 12, 0.01, [&](int64_t step, int64_t i, double slope) {
    mean[i] = 0.9 * mean[i] + 0.1 * slope;
    square[i] = 0.999 * square[i] + 0.001 * slope * slope;
    return -0.01 * mean[i] / (1 - std::pow(0.9, step + 1)) /
           (std::sqrt(square[i] / (1 - std::pow(0.999, step + 1))) + 1e-8);
  });
  expect_weights(net, Adam{2, 10, 0.01, 0.01, Sampling::in_order}, expected);
}

TEST(Sgd, AnEpochsLossWeighsAShortLastBatchByItsRows) {
  const SmallNet net;
  const Model model(net.graph);
  const Summary summary = minimize(model, net.feeds, Sgd{.epochs = 2, .batch = 25, .rate = 0});
  EXPECT_NEAR(summary.loss, net.loss(model), 1e-6);
  EXPECT_EQ(summary.steps, 6);
  EXPECT_EQ(summary.epochs, 2);
  EXPECT_EQ(summary.evaluations, 6);
}

TEST(Sgd, DrawsNewDropoutAtEachStep) {
  const SmallNet net(53, 0.5);
  ModelObjective objective((Model(net.graph)));
  objective.bind(net.feeds);
  const auto sgd = make_stepper(objective, Sgd{.rate = 0}, 1);
  sgd->step();
  const double first = sgd->summary().loss;
  sgd->step();
  EXPECT_NE(sgd->summary().loss, first);
}

TEST(Sgd, AHandWrittenLoopGivesTheBitsOfMinimize) {
  const SmallNet net(53, 0.2);
  const Sgd method{.epochs = 2, .batch = 8};
  const Model expected(net.graph, {.seed = 5});
  minimize(expected, net.feeds, method);

  const Model model(net.graph, {.seed = 5});
  ModelObjective objective(model);
  objective.bind(net.feeds);
  Sampler sampler(objective.rows(), 8, 5);
  auto sgd = make_stepper(objective, method, sampler.steps_per_epoch());
  for (int64_t step = 0; step < 14; ++step) {
    objective.select(sampler.rows_of(step));
    ASSERT_TRUE(sgd->step());
    const Archive state = sgd->state();
    model.weights().copy_from(Tensor(model.weights().dims()));
    sgd = make_stepper(objective, method, sampler.steps_per_epoch());
    sgd->restore(state);
  }
  EXPECT_EQ(model.weights(), expected.weights());
}

TEST(Minibatches, AddNoWeightDecayUnlessAsked) {
  Graph g;
  const Value w = g.parameter("w", {2, 2}, init::constant(1));
  const Value x = g.input("x", {batch, 2});
  g.loss(mean(matmul(x, w)));
  for (const Method& method : std::vector<Method>{Sgd{}, Adam{}, MinibatchCg{}}) {
    const Model model(g);
    minimize(model, {{x, Tensor({4, 2})}}, method);
    EXPECT_EQ(model[w], Tensor::full({2, 2}, 1));
  }
}

TEST(Minibatches, DecayTheParametersThatSaySo) {
  Graph g;
  const Value x = g.input("x", {batch, 2});
  const Value table = g.parameter("table", {2, 2}, init::constant(1), Decay::no);
  const Value gain = g.parameter("gain", {2}, init::constant(1), Decay::yes);
  g.loss(mean(matmul(x, table) * gain));
  for (const Method& method : std::vector<Method>{Sgd{.weight_decay = 0.1}, Adam{.weight_decay = 0.1}}) {
    const Model model(g);
    minimize(model, {{x, Tensor({4, 2})}}, method);
    EXPECT_EQ(model[table], Tensor::full({2, 2}, 1));
    EXPECT_LT(model[gain].at(0), 1);
  }
}

/// Trains for 20 steps in a loop of its own. Before step 12, `bad_value` spoils one example for an extra, failed step.
template <class Settings>
Archive state_after_bad_batch(const Settings& method, DType precision, std::optional<double> bad_value,
                              bool loss_stays_finite) {
  SmallNet net(53, 0.2, 70, 40);
  // With tanh saturated the loss is finite, and only a few elements of the gradient are not. The gradient of the added
  // penalty is the parameter itself, which the update moves.
  const Value loss = net.graph.loss() + l2(net.graph.parameter("alone", {5}, init::constant(1)));
  const Model model(net.graph, {.precision = precision, .execution = {.threads = 2, .tile_rows = 8}});
  ModelObjective objective(model, {.loss = loss_stays_finite ? loss : loss + 1e-9 * mean(net.x)});
  objective.bind(net.feeds);
  const auto stepper = make_stepper(objective, method, 1);
  for (int step = 0; step < 20; ++step) {
    if (step == 12 && bad_value) {
      const double good_value = net.examples.at(69);
      net.examples.set(69, *bad_value);
      for (int attempt = 0; attempt < 2; ++attempt) EXPECT_FALSE(stepper->step());
      EXPECT_EQ(std::isfinite(stepper->summary().loss), loss_stays_finite);
      EXPECT_THAT(stepper->summary().divergence, testing::HasSubstr("input x"));
      net.examples.set(69, good_value);
    }
    EXPECT_TRUE(stepper->step());
  }
  EXPECT_EQ(stepper->summary().steps, 20);
  Archive state = stepper->state();
  state.tensors.erase("stepper evaluations");
  return state;
}

template <class Settings>
void expect_only_the_bad_step_lost(const Settings& method) {
  EXPECT_TRUE(state_after_bad_batch(method, DType::float32, INFINITY, false) ==
              state_after_bad_batch(method, DType::float32, {}, false));
  // An update that has met a bad gradient is run backwards, which is exact but for rounding.
  for (const auto& [precision, tolerance] : {std::pair(DType::float64, 1e-12), std::pair(DType::float32, 1e-5)}) {
    const Archive disturbed = state_after_bad_batch(method, precision, INFINITY, true);
    const Archive undisturbed = state_after_bad_batch(method, precision, {}, true);
    for (const auto& [name, expected] : undisturbed.tensors) {
      EXPECT_LT(largest_difference(disturbed.tensor(name), expected), tolerance) << name;
    }
  }
}

TEST(Minibatches, ABadBatchCostsAStepperOnlyThatStep) {
  expect_only_the_bad_step_lost(Sgd{.weight_decay = 0.01});
  expect_only_the_bad_step_lost(Sgd{.momentum = 0});
  expect_only_the_bad_step_lost(Adam{.weight_decay = 0.01});
  expect_only_the_bad_step_lost(Sgd{.momentum = 0, .weight_decay = 0.01, .decoupled_decay = 0.1});
  expect_only_the_bad_step_lost(Adam{.rate = "0.01,warmup:15", .decoupled_decay = 0.5});
  expect_only_the_bad_step_lost(Sgd{.clip_norm = 0.1});
}

/// A loop of one's own, in which a weight that starts at 0 rises by `rate` a step, and the loss overflows once exp(x·w)
/// does.
struct RisingWeight {
  explicit RisingWeight(double rate)
      : objective(Model(graph())), stepper(make_stepper(objective, Sgd{.rate = rate, .momentum = 0}, 1)) {
    objective.bind({{"x", x}});
  }

  static Graph graph() {
    Graph g;
    const Value w = g.parameter("w", {1}, init::zeros);
    g.loss(mean(stop_gradient(exp(g.input("x", {batch, 1}) * w)) * 1e-30) - sum(w));
    return g;
  }

  double weight() const { return objective.point().item(); }

  Tensor x = Tensor::full({1, 1}, 1);
  ModelObjective objective;
  std::unique_ptr<Stepper> stepper;
};

TEST(Minibatches, AnOutlierThatOlderWeightsCouldTakeIsStillOnlySkipped) {
  const RisingWeight loop(0.125);
  for (int step = 0; step < 8; ++step) ASSERT_TRUE(loop.stepper->step());
  loop.x.set(0, 1000);
  EXPECT_FALSE(loop.stepper->step());
  loop.x.set(0, 1);
  EXPECT_TRUE(loop.stepper->step());
  EXPECT_EQ(loop.weight(), 1.125);
}

TEST(Minibatches, AStepperGoesBackFromWeightsThatFailOnGoodBatches) {
  const RisingWeight slow(0.125);
  while (slow.stepper->step()) {
  }
  EXPECT_GT(slow.weight(), 88);
  EXPECT_FALSE(slow.stepper->step());
  EXPECT_EQ(slow.weight(), 512 * 0.125);

  const RisingWeight sudden(1e6);
  EXPECT_TRUE(sudden.stepper->step());
  EXPECT_FALSE(sudden.stepper->step());
  EXPECT_EQ(sudden.weight(), 0);
}

TEST(Minibatches, AnOutlierThatRuinsTheWeightsCostsNoEarlierStep) {
  Graph g;
  const Value x = g.input("x", {batch, 2});
  g.loss(mean(square(x * g.parameter("w", {2}, init::zeros) - 1)));
  for (const double momentum : {0.0, 0.9}) {
    const Tensor data = Tensor::full({1, 2}, 1);
    ModelObjective objective((Model(g)));
    objective.bind({{x, data}});
    const auto sgd = make_stepper(objective, Sgd{.rate = 1e-3, .momentum = momentum}, 1);
    // The loss after the smaller outlier is huge too, but still finite.
    for (const double outlier : {1e12, 1e7, 1e12}) {
      for (int step = 0; step < 50; ++step) ASSERT_TRUE(sgd->step());
      const Tensor good = objective.point().clone();
      const int64_t steps = sgd->summary().steps;
      data.set(0, outlier);
      ASSERT_TRUE(sgd->step());
      data.set(0, 1);
      if (outlier < 1e12) {
        ASSERT_TRUE(sgd->step());
        data.set(0, 1e10);
      }
      ASSERT_FALSE(sgd->step());
      data.set(0, 1);
      EXPECT_EQ(objective.point(), good);
      EXPECT_THAT(sgd->summary().divergence, testing::EndsWith(text("the weights are those after ", steps, " steps")));
    }
  }
}

TEST(Minibatches, ABadGradientWithHugeElementsLeavesNoGarbage) {
  Graph g;
  const Value x = g.input("x", {batch, 3});
  const Value product = x * g.parameter("w", {3}, init::constant(0.3));
  g.loss(sum(product) + sum(sqrt(product)));
  for (const bool is_adam : {false, true}) {
    const Tensor data = Tensor::full({1, 3}, 1);
    ModelObjective objective((Model(g)));
    objective.bind({{x, data}});
    const auto stepper = is_adam ? make_stepper(objective, Adam{}, 1) : make_stepper(objective, Sgd{.rate = 1e-3}, 1);
    for (int step = 0; step < 3; ++step) ASSERT_TRUE(stepper->step());
    data.copy_from(Tensor::of<float>({1, 3}, {0, 1e15F, 1}));
    EXPECT_FALSE(stepper->step());
    data.copy_from(Tensor::full({1, 3}, 1));
    EXPECT_TRUE(stepper->step());
    EXPECT_LT(largest_difference(objective.point(), Tensor::full({3}, 0.29)), 0.01);
  }
}

TEST(Minibatches, AGoodStepReadsTheGradientOnce) {
  struct Counting : FunctionObjective {
    using FunctionObjective::FunctionObjective;
    void stream_gradient(FunctionRef<void(const GradientPiece&)> consume) override {
      ++reads;
      FunctionObjective::stream_gradient(consume);
    }
    int reads = 0;
  };
  Counting objective([](const Tensor&, const Tensor&) { return 1.0; }, Tensor({4}));
  EXPECT_TRUE(make_stepper(objective, Sgd{}, 1)->step());
  EXPECT_TRUE(make_stepper(objective, Adam{}, 1)->step());
  EXPECT_EQ(objective.reads, 2);
}

TEST(Adam, SkipsABatchWhoseGradientIsTooLargeToSquare) {
  for (const auto& [precision, huge] : {std::pair(DType::float32, 1e25), std::pair(DType::float64, 1e200)}) {
    Graph g;
    const Value x = g.input("x", {batch, 1});
    g.loss(mean(x * g.parameter("w", {1}, init::constant(1))));
    const Tensor data = Tensor::full({1, 1}, 1, precision);
    ModelObjective objective(Model(g, {.precision = precision}));
    objective.bind({{x, data}});
    const auto adam = make_stepper(objective, Adam{}, 1);
    for (int step = 0; step < 5; ++step) ASSERT_TRUE(adam->step());
    const Tensor before = objective.point().clone();
    data.set(0, huge);
    EXPECT_FALSE(adam->step());
    EXPECT_LT(largest_difference(objective.point(), before), 1e-7);
    EXPECT_EQ(adam->summary().steps, 5);
  }
}

TEST(Adam, RestartsAsIfNew) {
  const SmallNet net;
  ModelObjective objective((Model(net.graph)));
  objective.bind(net.feeds);
  const Tensor start = objective.point().clone();
  const auto adam = make_stepper(objective, Adam{}, 1);
  adam->step();
  const Tensor after_one = objective.point().clone();
  adam->step();
  objective.point().copy_from(start);
  adam->restart();
  adam->step();
  EXPECT_EQ(objective.point(), after_one);
}

TEST(Minibatches, RefuseWrongSettings) {
  using testing::HasSubstr;
  const SmallNet net;
  const Model model(net.graph);
  const auto refused = [&](const auto& method) { return refusal([&] { minimize(model, net.feeds, method); }); };
  EXPECT_THAT(refused(Sgd{.epochs = -1}), HasSubstr("epochs"));
  EXPECT_THAT(refused(Sgd{.epochs = INT64_MAX, .batch = 1}), HasSubstr("too many"));
  EXPECT_THAT(refused(Sgd{.batch = 0}), HasSubstr("batch"));
  EXPECT_THAT(refused(Sgd{.weight_decay = -1}), HasSubstr("weight_decay"));
  EXPECT_THAT(refused(Adam{.beta2 = 1}), HasSubstr("beta2"));
  EXPECT_THAT(refused(Adam{.epsilon = 0}), HasSubstr("epsilon"));
  EXPECT_THAT(refused(MinibatchCg{.line_searches = 0}), HasSubstr("line_searches"));
}

}  // namespace
}  // namespace plait

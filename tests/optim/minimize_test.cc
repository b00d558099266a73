#include "tests/optim/support.h"

namespace plait {
namespace {

using testing::HasSubstr;

class EveryMethod : public testing::TestWithParam<MethodCase> {
 protected:
  Summary run(const Model& model, const SmallNet& net, const TrainOptions& options = {}) const {
    return GetParam().run(model, net, options);
  }
};

INSTANTIATE_TEST_SUITE_P(, EveryMethod, testing::ValuesIn(all_methods()), testing::PrintToStringParamName());

TEST_P(EveryMethod, LearnsAndLeavesTheGraphAsItWas) {
  const SmallNet net;
  const int nodes = net.graph.size();
  for (const DType precision : {DType::float32, DType::float64}) {
    const Model model(net.graph, {.precision = precision});
    const double before = net.loss(model);
    const Summary summary = run(model, net);
    EXPECT_EQ(summary.stop_reason, StopReason::finished);
    EXPECT_LT(net.loss(model), before / 2);
    EXPECT_GT(summary.seconds, 0);
  }
  EXPECT_EQ(net.graph.size(), nodes);
}

TEST_P(EveryMethod, LeavesFrozenParametersAlone) {
  const SmallNet net;
  const Model model(net.graph);
  const Model start = model.clone();
  run(model, net, {.frozen = {net.b1, net.w2}});
  EXPECT_EQ(model[net.b1], start[net.b1]);
  EXPECT_EQ(model[net.w2], start[net.w2]);
  EXPECT_NE(model[net.w1], start[net.w1]);
  EXPECT_NE(model[net.b2], start[net.b2]);
}

TEST_P(EveryMethod, CallsBackAfterEachStepAndEpoch) {
  const SmallNet net;
  int64_t steps = 0;
  int64_t epochs = 0;
  int64_t total = 0;
  const auto on_step = [&](const Progress& progress) {
    EXPECT_EQ(progress.summary().steps, ++steps);
    EXPECT_EQ(progress.summary().epochs, epochs);
    total = progress.total_steps();
  };
  const Summary summary = run(Model(net.graph), net, {.on_step = on_step, .on_epoch = [&](Progress&) { ++epochs; }});
  EXPECT_EQ(summary.steps, steps);
  EXPECT_EQ(summary.steps, total);
  EXPECT_EQ(summary.epochs, epochs);
}

TEST_P(EveryMethod, ResumesFromRandomMomentsToTheSameBits) {
  const SmallNet net(53, 0.2, 40, 50);
  const ModelOptions options{.seed = 3, .execution = {.threads = 2, .tile_rows = 8}};
  const Model unbroken(net.graph, options);
  const Summary expected = run(unbroken, net);

  std::optional<Archive> checkpoint;
  int64_t stopped_at = 0;
  for (int part = 0;; ++part) {
    const int64_t stop_at = stopped_at + 1 + Random(7).below(expected.steps / 4, part);
    const auto interrupt = [&](Progress& progress) {
      if (progress.summary().steps < stop_at) return;
      checkpoint = progress.checkpoint();
      progress.stop();
    };
    const Model model(net.graph, options);
    const Summary summary = run(model, net, {.on_step = interrupt, .resume = checkpoint});
    EXPECT_EQ(summary.resumed_at_step, stopped_at);
    stopped_at = summary.steps;
    if (summary.stop_reason == StopReason::interrupted) continue;

    EXPECT_GE(part, 3);
    EXPECT_EQ(model.weights(), unbroken.weights());
    EXPECT_EQ(std::tie(summary.loss, summary.steps, summary.epochs, summary.iterations, summary.evaluations),
              std::tie(expected.loss, expected.steps, expected.epochs, expected.iterations, expected.evaluations));
    break;
  }
}

TEST_P(EveryMethod, DrawsNewNoiseInASecondRunWhichResumesToTheSameBits) {
  const SmallNet net(53, 0.2);
  const Model model(net.graph);
  const Tensor start = model.weights().clone();
  run(model, net);
  const Tensor after_first = model.weights().clone();

  model.weights().copy_from(start);
  std::vector<Archive> saved;
  run(model, net, {.on_step = [&](Progress& progress) { saved.push_back(progress.checkpoint()); }});
  EXPECT_NE(model.weights(), after_first);
  for (const Archive& checkpoint : {saved.at(2), saved.back()}) {
    const Model resumed(net.graph);
    run(resumed, net, {.resume = checkpoint});
    EXPECT_EQ(resumed.weights(), model.weights());
    EXPECT_EQ(resumed.training_step(), model.training_step());
  }

  model.weights().copy_from(start);
  model.set_training_step(0);
  run(model, net);
  EXPECT_EQ(model.weights(), after_first);
}

TEST(Minimize, ACallForEachEpochEqualsOneCallForAll) {
  for (const double dropped : {0.0, 0.5}) {
    const SmallNet net(53, dropped);
    Sgd sgd{.epochs = 3, .batch = 10, .rate = 0.1, .momentum = 0, .sampling = Sampling::with_replacement};
    const Model at_once(net.graph);
    minimize(at_once, net.feeds, sgd);
    sgd.epochs = 1;
    const Model in_parts(net.graph);
    for (int epoch = 0; epoch < 3; ++epoch) minimize(in_parts, net.feeds, sgd);
    EXPECT_EQ(in_parts.weights(), at_once.weights());
  }
}

TEST(Resume, RefusesARunThatEndsBeforeTheCheckpoint) {
  const SmallNet net;
  const TrainOptions options{.resume = checkpoint_at(3, Model(net.graph), net.feeds, Adam{})};
  const Model model(net.graph);
  EXPECT_THAT(refusal([&] { minimize(model, net.feeds, Adam{.epochs = 2}, options); }), HasSubstr("from step 3"));
  EXPECT_EQ(model.weights(), Model(net.graph).weights());
  const Feeds narrower = {{net.x, net.examples}, {net.y, net.labels.to(DType::int32)}};
  EXPECT_EQ(minimize(model, narrower, Adam{.epochs = 3}, options).resumed_at_step, 3);
}

TEST_P(EveryMethod, RefusesACheckpointThatLacksAnEntryOrIsOfAnotherRun) {
  const SmallNet net;
  Archive saved;
  run(Model(net.graph), net, {.on_step = [&](Progress& progress) {
        saved = progress.checkpoint();
        progress.stop();
      }});
  const auto resume = [&](const Model& model, const SmallNet& data, const Archive& archive) {
    return refusal([&] { run(model, data, {.resume = archive}); });
  };
  EXPECT_THAT(resume(Model(net.graph, {.seed = 2}), net, saved), HasSubstr("has seed 1, but this run has 2"));
  EXPECT_THAT(resume(Model(net.graph, {.precision = DType::float64}), net, saved), HasSubstr("float64"));
  EXPECT_THAT(resume(Model(net.graph), SmallNet(54), saved), HasSubstr("cannot resume"));
  for (const auto& [name, tensor] : saved.tensors) {
    Archive damaged = saved;
    damaged.tensors.erase(name);
    EXPECT_THAT(resume(Model(net.graph), net, damaged), HasSubstr(name));
  }
}

TEST_P(EveryMethod, RefusesToResumeOnOtherDataOrAnotherLoss) {
  const SmallNet net;
  Archive saved;
  run(Model(net.graph), net, {.on_step = [&](Progress& progress) {
        saved = progress.checkpoint();
        progress.stop();
      }});
  const Model model(net.graph);
  const Tensor untouched = model.weights().clone();
  const SmallNet other_example;
  other_example.examples.set(100, 0.5);
  const SmallNet other_label;
  other_label.labels.set(52, other_label.labels.at(52) == 0 ? 1 : 0);
  const Value other_loss = softmax_cross_entropy(net.logits, net.y) + 1.0000001e-3 * l2(net.w2);
  EXPECT_THAT(refusal([&] { run(model, other_example, {.resume = saved}); }), HasSubstr("other data"));
  EXPECT_THAT(refusal([&] { run(model, other_label, {.resume = saved}); }), HasSubstr("other data"));
  EXPECT_THAT(refusal([&] { run(model, net, {.loss = other_loss, .resume = saved}); }), HasSubstr("another loss"));
  EXPECT_EQ(model.weights(), untouched);

  const Value same_loss = softmax_cross_entropy(net.logits, net.y) + 1e-3 * l2(net.w2);
  EXPECT_EQ(run(model, net, {.loss = same_loss, .resume = saved}).resumed_at_step, 1);
  EXPECT_EQ(run(model, other_example, {.resume = saved, .compare_on_resume = false}).resumed_at_step, 1);
}

TEST_P(EveryMethod, ThrowsAndNamesAnInputThatIsNotFinite) {
  const SmallNet net;
  for (int64_t row = 0; row < 53; row += 2) net.examples.set(row * 6, NAN);
  const Model model(net.graph);
  EXPECT_THROW(run(model, net), Diverged);
  EXPECT_THAT(refusal([&] { run(model, net); }), testing::StartsWith("training diverged after"));
  const Summary summary = run(model, net, {.on_divergence = OnDivergence::stop});
  EXPECT_EQ(summary.stop_reason, StopReason::diverged);
  EXPECT_THAT(summary.divergence, HasSubstr("input x [batch, 6] holds a non-finite value"));
  EXPECT_EQ(largest_difference(model.weights(), model.weights()), 0);
}

TEST(Minimize, ThreadsThatShareTheUpdateAgreeWithOneAndRepeatTheirBits) {
  const SmallNet net(53, 0, 301, 203);
  for (const MethodCase& method : {method_case("Lbfgs", Lbfgs{.iterations = 5}), method_case("Cg", Cg{.iterations = 3}),
                                   method_case("Sgd", Sgd{.epochs = 2, .batch = 30})}) {
    const auto weights_on = [&](int threads) {
      const Model model(net.graph, {.precision = DType::float64, .execution = {.threads = threads, .tile_rows = 8}});
      method.run(model, net, {});
      return model.weights();
    };
    EXPECT_EQ(weights_on(2), weights_on(2)) << method.name;
    EXPECT_LT(largest_difference(weights_on(2), weights_on(1)), 1e-10) << method.name;
  }
}

TEST(Resume, NamesTheSettingThatDiffersButMayRunLonger) {
  const SmallNet net;
  const Model model(net.graph);
  TrainOptions options;
  minimize(model, net.feeds, Sgd{.epochs = 1},
           {.on_epoch = [&](Progress& progress) { options.resume = progress.checkpoint(); }});
  const auto refused = [&](const auto& method) {
    return refusal([&] { minimize(model, net.feeds, method, options); });
  };
  EXPECT_EQ(refused(Sgd{.rate = 0.3}), "cannot resume: the checkpoint has rate 0.1,0.5@10, but this run has 0.3");
  EXPECT_THAT(refused(Sgd{.batch = 7}), HasSubstr("batch 100"));
  EXPECT_THAT(refused(Adam{}), HasSubstr("method SGD"));
  EXPECT_THAT(refused(Lbfgs{}), HasSubstr("method SGD"));
  EXPECT_EQ(minimize(model, net.feeds, Sgd{.epochs = 3}, options).epochs, 3);
}

TEST(Minimize, AnotherLossTrainsOnlyWhatItDependsOn) {
  const SmallNet net;
  const Model model(net.graph);
  const Model start = model.clone();
  const Value quiet = mean(square(net.hidden));
  minimize(model, net.feeds, Sgd{.epochs = 50, .rate = 1, .weight_decay = 0.01}, {.loss = quiet});
  EXPECT_LT(model.eval(quiet, net.feeds).item(), 0.05);
  EXPECT_EQ(model[net.w2], start[net.w2]);
}

TEST(Minimize, TakesALossFromACopyOfTheGraph) {
  const SmallNet net;
  const Model model(net.graph);
  const Graph copy = net.graph.clone();
  minimize(model, {}, Lbfgs{}, {.loss = l2(copy["b2"] - 1), .trained = {net.b2}});
  EXPECT_LT(largest_difference(model[net.b2], Tensor::full({3}, 1)), 1e-6);
}

TEST(Minimize, RefusesWhatCannotBeTrained) {
  const SmallNet net;
  const auto refused = [&](const TrainOptions& options) {
    return refusal([&] { minimize(Model(net.graph), net.feeds, Lbfgs{}, options); });
  };
  Graph other;
  const Value stranger = other.parameter("stranger", {2}, init::zeros);
  EXPECT_THAT(refused({.loss = net.logits}), HasSubstr("real scalar"));
  EXPECT_THAT(refused({.frozen = net.graph.parameters()}), HasSubstr("nothing to train"));
  EXPECT_THAT(refused({.frozen = {net.hidden}}), HasSubstr("not a parameter"));
  EXPECT_THAT(refused({.frozen = {Value()}}), HasSubstr("null"));
  EXPECT_THAT(refused({.trained = {stranger}}), HasSubstr("stranger"));
  EXPECT_THAT(refusal([&] { minimize(Model(other), {}, Lbfgs{}); }), HasSubstr("no loss"));
}

TEST(Summary, AddsUpOptimizations) {
  Summary total{.loss = 2, .steps = 3, .epochs = 1, .evaluations = 3, .seconds = 1};
  total += {.loss = 1, .stop_reason = StopReason::stalled, .steps = 2, .iterations = 2, .evaluations = 5, .seconds = 2};
  EXPECT_EQ(text(total), "stalled after 5 steps and 8 evaluations, with loss 1");
  EXPECT_EQ(std::tuple(total.epochs, total.iterations, total.seconds), std::tuple(1, 2, 3.0));
}

}  // namespace
}  // namespace plait

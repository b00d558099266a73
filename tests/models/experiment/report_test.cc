#include "plait/models/experiment/importance.h"
#include "plait/models/experiment/loss_curve.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// A recipe of softmax regression that calls `report` with its context, before it returns its model.
Recipe softmax_recipe(const std::function<void(Context&, const Model&, const Split&)>& report) {
  return {.name = "custom", .options = {decay_option(1e-4), iterations_option(5)}, .run = [=](Context& context) {
            const Split data = context.split();
            const Model model = train_softmax(context, data);
            report(context, model, data);
            return data.for_raw_examples(model);
          }};
}

TEST(Reports, RunOnceAfterTheBestModelIsSaved) {
  std::vector<std::string> events;
  const Recipe recipe = softmax_recipe([&](Context& context, const Model& model, const Split& data) {
    report_scores(context, model, data);
    context.report([&events, decay = context.word("decay")] { events.push_back("report " + decay); });
  });
  Session session = test_session();
  Tensor saved;
  session.save_model = [&](const Model& model) {
    events.emplace_back("save");
    saved = model.weights().clone();
  };
  const Result result = run(recipe, small_fashion(), {{"decay", {"1000", "0.001", "2000"}}}, session);
  EXPECT_THAT(events, testing::ElementsAre("save", "report 0.001"));
  EXPECT_EQ(saved, result.model.weights());
}

TEST(Reports, ScoresThatFailDoNotCostTheModel) {
  Dataset data = small_fashion();
  data.test.y = Tensor::full({data.test.rows()}, 99, DType::int64);
  Session session = test_session();
  int saves = 0;
  session.save_model = [&](const Model& /*model*/) { ++saves; };
  EXPECT_THROW(run_named("softmax", data, {{"iterations", {"2"}}}, session), Error);
  EXPECT_EQ(saves, 1);
}

TEST(Reports, DescribeTheWeightsAsTheyWereAtTheCall) {
  const Recipe recipe = softmax_recipe([](Context& context, const Model& model, const Split& data) {
    report_scores(context, model, data);
    model.weights().copy_from(Tensor(model.weights().dims()));
  });
  EXPECT_GT(run(recipe, blob_table(), {}, test_session()).metric("test_accuracy"), 0.9);
}

TEST(Reports, TheLossCurveHasEachStepsOwnLossAndStaysSmall) {
  LossCurve curve;
  const auto run_steps = [&](int64_t first, int64_t last) {
    // Each step's loss is its number, and an epoch has 100 steps.
    for (int64_t step = first; step <= last; ++step) {
      curve.add({.loss = static_cast<double>(step - (step - 1) % 100 + step) / 2, .steps = step, .epochs = step / 100});
    }
  };
  run_steps(1, 250);
  EXPECT_EQ(curve.plot({}).series[0].y, curve.plot({}).series[0].x);
  curve = LossCurve(curve.saved());
  run_steps(251, 6400);
  const Series thinned = curve.plot({}).series[0];
  ASSERT_EQ(thinned.y.size(), 800);
  for (size_t i = 0; i < thinned.y.size(); ++i) EXPECT_EQ(thinned.y[i], thinned.x[i] - 3.5);
}

TEST(Reports, TheFewColumnsThatMatterAreFoundAmongMany) {
  const Formula formula = [](const Value& x) { return slice(x, 1, 700, 701) + 3 * slice(x, 1, 41, 42); };
  const Value x = input_of({1000});
  x.graph().output("prediction", formula(x));
  const Tensor rows = normal_tensor({50, 1000});
  const std::vector<Importance> ranking =
      column_importance(Model(x.graph()), {rows, evaluate(formula, rows)}, feature_columns({.example = {1000}}), 50);
  EXPECT_LE(ranking.size(), 64);
  EXPECT_EQ(ranking[0].column, 41);
  EXPECT_EQ(ranking[1].column, 700);
  EXPECT_NEAR(ranking[0].rise / ranking[1].rise, 3, 1);
  EXPECT_EQ(ranking[2].rise, 0);
}

TEST(Reports, ASnapshotHasTheBestWeightsSoFar) {
  // At so high a rate the validation loss soon stops falling, and the run then goes back to its best epoch.
  const Settings settings{
      {"model", {"F:8 F"}}, {"optimizer", {"adam"}}, {"rate", {"1"}}, {"epochs", {"200"}}, {"patience", {"2"}}};
  Session session = test_session();
  session.checkpoint_due = session.snapshot_due = [] { return true; };
  Tensor last;
  session.save_snapshot = [&](const Result& snapshot) { last = snapshot.model.weights().clone(); };
  Dataset noise = blob_table();
  for (int64_t row = 0; row < noise.train.rows(); ++row)
    noise.train.y.set(row, static_cast<double>(Random(1).below(2, row)));
  const Result result = run_named("train", noise, settings, session);
  ASSERT_LT(result.metric("best_epoch"), 198);
  EXPECT_EQ(last, result.model.weights());
}

TEST(Reports, TheRefitShowsNoTestScores) {
  Session session = test_session();
  std::vector<std::string> metrics;
  session.on_epoch = [&](const EpochReport& report) {
    if (report.phase == "refit") metrics.emplace_back(report.metric);
  };
  run_named("train", blob_table(), {}, session);
  ASSERT_FALSE(metrics.empty());
  EXPECT_THAT(metrics, testing::Each(""));
}

TEST(Reports, SnapshotsAreUsableInEveryPhaseAndChangeNoBit) {
  const Settings settings{{"patience", {"1"}}, {"folds", {"2"}}};
  Session session = test_session();
  int64_t steps_in_phase = 0;
  session.on_step = [&](const PhaseProgress& progress) { steps_in_phase = progress.step; };
  session.checkpoint_due = [&] { return steps_in_phase == 2; };
  session.snapshot_due = [] { return true; };
  std::vector<std::string> places;
  std::vector<double> accuracies;
  session.save_snapshot = [&](const Result& snapshot) {
    places.push_back(schema_of(snapshot.model).unfinished);
    accuracies.push_back(snapshot.metric("test_accuracy"));
  };
  const Result watched = run_named("train", blob_table(), settings, session);
  EXPECT_EQ(watched.model.weights(), run_named("train", blob_table(), settings).model.weights());
  EXPECT_EQ(schema_of(watched.model).unfinished, "");
  ASSERT_EQ(places.size(), 12);
  EXPECT_EQ(places[0], "step 2 of 100 of fold-1 linear");
  // Only the first fold's perceptrons are ever shown half-trained.
  accuracies.erase(accuracies.begin() + 1);
  EXPECT_THAT(accuracies, testing::Each(testing::Gt(0.8)));
}

}  // namespace
}  // namespace plait::test

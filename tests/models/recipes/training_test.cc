#include <cmath>

#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

TEST(Training, EveryOptimizerLearnsATableAndSavesItsStandardization) {
  const Dataset table = blob_table();
  for (const char* optimizer : {"sgd", "adam", "lbfgs", "cg"}) {
    const Result result =
        run_named("train", table, {{"model", {"F:8,tanh F"}}, {"optimizer", {optimizer}}, {"batch", {"5"}}});
    EXPECT_EQ(result.metric("test_rows"), 60) << optimizer;
    EXPECT_GT(result.metric("test_accuracy"), 0.95) << optimizer;
    EXPECT_GT(score(result.model, table.train).accuracy, 0.95) << optimizer;
    EXPECT_EQ(schema_of(result.model).classes, table.classes);
  }
}

TEST(Training, ReportsTheTestFigureAfterEachEpoch) {
  std::vector<double> figures;
  Session session = test_session();
  session.on_epoch = [&](const EpochReport& report) {
    EXPECT_EQ(report.metric, "test_accuracy");
    EXPECT_EQ(report.epochs, 3);
    figures.push_back(report.score);
  };
  const Result result =
      run_named("train", small_fashion(), {{"model", {"F"}}, {"epochs", {"3"}}, {"batch", {"64"}}}, session);
  ASSERT_EQ(figures.size(), 3U);
  EXPECT_EQ(figures.back(), result.metric("test_accuracy"));
  EXPECT_EQ(result.metric("steps"), 3 * 24);
}

TEST(Training, IterationsLimitTheStepsOfSgd) {
  const Result result = run_named("train", small_fashion(), {{"model", {"F"}}, {"iterations", {"4"}}});
  EXPECT_EQ(result.metric("steps"), 4);
}

TEST(Training, SaysWhenAnOptionHadNoEffect) {
  const Result result =
      run_named("train", blob_table(), {{"model", {"F"}}, {"optimizer", {"cg"}}, {"momentum", {"0.9"}}});
  EXPECT_THAT(result.notes, testing::Contains(testing::HasSubstr("`momentum` has no effect")));
}

TEST(Training, AContinuousTargetIsARegressionInItsOwnUnits) {
  const Dataset table = generated_data(DataKind::regression, 1).value();
  const Result result = run_named("train", table, {{"model", {"F"}}});
  EXPECT_LT(result.metric("test_rmse"), 1.3);  // The noise is 1.
  EXPECT_LT(score(result.model, table.train).rmse, 1.3);
}

TEST(Training, ARegressionKeepsTheDigitsOfTargetsWithALargeOffset) {
  Dataset table = generated_data(DataKind::regression, 1).value();
  const Settings settings{{"model", {"F"}}, {"optimizer", {"lbfgs"}}};
  const double expected = run_named("train", table, settings).metric("test_rmse");
  table.train.y = table.train.y.to(DType::float64);
  for (double& target : table.train.y.span<double>()) target += 1.7e9;
  const Result result = run_named("train", table, settings);
  EXPECT_NEAR(result.metric("test_rmse"), expected, 1e-2);
  EXPECT_NEAR(score(result.model, with_test_part(table, 1).test).rmse.value(), result.metric("test_rmse"), 1e-6);
}

TEST(Training, AnArrayIsStandardizedOnceAndLearnsLikeATable) {
  Dataset array = blob_table();
  array.form = Form::array;
  const Settings settings{{"model", {"F:4,relu F"}}, {"epochs", {"3"}}};
  const Model model = run_named("train", array, settings).model;
  EXPECT_EQ(model.weights(), run_named("train", blob_table(), settings).model.weights());
  EXPECT_EQ(train_saved(model, array, {{"epochs", {"1"}}}).model.graph().size(), model.graph().size());
}

TEST(Training, AutoencodersAreTrainedGreedilyAndThenFineTuned) {
  std::vector<std::string> phases;
  Session session = test_session();
  session.on_epoch = [&](const EpochReport& report) {
    if (report.epoch == 1) phases.emplace_back(report.phase);
  };
  const Settings settings{
      {"model", {"A:40,dropout:0.1 A:20,sparsity:0.2 F"}}, {"epochs", {"6"}}, {"batch", {"50"}}, {"rate", {"0.03"}}};
  EXPECT_GT(run_named("train", small_fashion(), settings, session).metric("test_accuracy"), 0.55);
  EXPECT_THAT(phases, testing::ElementsAre("autoencoder-a1", "autoencoder-a2", "fine-tuning"));
}

TEST(Training, AStackOfAutoencodersRebuildsSignedDataWithoutLabels) {
  Dataset table = blob_table();
  table.train.y = {};
  table.classes.clear();
  const Result result = run_named("train", table, {{"model", {"A:6 A:4"}}, {"optimizer", {"lbfgs"}}});
  EXPECT_LT(result.metric("test_rmse"), 0.4);  // Guessing the mean gives 1.
  EXPECT_EQ(output_of(result.model, "codes", table.train.x).dims(), (Dims{300, 4}));
  EXPECT_THAT([&] { run_named("train", table, {{"model", {"F"}}}); }, fails_with("needs labels"));
}

TEST(Training, ASavedModelGoesOnFromItsWeights) {
  const Dataset table = blob_table();
  const Result first =
      run_named("train", table, {{"model", {"F:5 F"}}, {"optimizer", {"lbfgs"}}, {"iterations", {"5"}}});
  const Tensor before = first.model.weights().clone();
  const Result second = train_saved(first.model, table, {{"optimizer", {"lbfgs"}}, {"iterations", {"1"}}});
  EXPECT_LT(second.metric("loss"), first.metric("loss"));
  EXPECT_EQ(first.model.weights(), before);
  EXPECT_EQ(schema_of(second.model).form, Form::table);
}

TEST(Training, AGraphWithoutALossGetsCrossEntropy) {
  const Value x = input_of({1, 14, 14});
  x.graph().output("y", softmax(dense(x, "layer", 10)));
  const Result result = train_saved(Model(x.graph()), small_fashion(), {{"epochs", {"5"}}});
  EXPECT_GT(result.metric("test_accuracy"), 0.7);
  EXPECT_EQ(result.model.graph().outputs().size(), 1U);
}

TEST(Training, ALossWithItsOwnDecayGetsNoMore) {
  const Result first = run_named("softmax", blob_table(), {{"decay", {"0.1"}}});
  const Result second = train_saved(first.model, blob_table(), {{"optimizer", {"lbfgs"}}});
  EXPECT_NEAR(second.metric("loss"), first.metric("loss"), 1e-6);
}

TEST(Training, DivergenceKeepsAUsableModel) {
  const Dataset table = generated_data(DataKind::regression, 1).value();
  try {
    run_named("train", table, {{"model", {"F"}}, {"rate", {"1e6"}}});
    ADD_FAILURE() << "it did not diverge";
  } catch (const TrainingDiverged& diverged) {
    EXPECT_THAT(diverged.what(), testing::HasSubstr("training diverged"));
    for (const float weight : diverged.last_good.weights().span<float>()) EXPECT_TRUE(std::isfinite(weight));
    EXPECT_EQ(schema_of(diverged.last_good).form, Form::table);
  }
}

TEST(Training, PassesOnTheOptionsOfAnUpdate) {
  const Dataset table = blob_table();
  const Model first = run_named("train", table, {{"model", {"F:4 F"}}, {"epochs", {"1"}}}).model;
  // With next to no gradient left after clipping, only the decay moves the weights.
  const Settings settings{{"iterations", {"1"}},
                          {"rate", {"0.4,warmup:4"}},
                          {"clip-norm", {"1e-20"}},
                          {"decoupled-decay", {"0.5"}},
                          {"group-rates", {"f2=1"}}};
  const Model second = train_saved(first, table, settings).model;
  EXPECT_FLOAT_EQ(second["f1.weights"].at(0), 0.95 * first["f1.weights"].at(0));
  EXPECT_FLOAT_EQ(second["f2.weights"].at(0), 0.5 * first["f2.weights"].at(0));
  EXPECT_EQ(second["f2.bias"], first["f2.bias"]);
  EXPECT_THAT([&] { train_saved(first, table, {{"group-rates", {"f=1"}}}); }, fails_with("no layer or parameter 'f'"));
  EXPECT_THAT([&] { train_saved(first, table, {{"group-rates", {"0.1"}}}); }, fails_with("is not written like"));
}

TEST(Training, AGroupMayNameLayersThatAPhaseLacks) {
  const auto trained = [](const std::string& epochs) {
    const Settings settings{{"model", {"A:4 A:3 F"}}, {"epochs", {epochs}}, {"group-rates", {"a2.weights=0  a1=0.01"}}};
    return run_named("train", blob_table(), settings).model;
  };
  const Model shorter = trained("1");
  const Model longer = trained("2");
  EXPECT_EQ(longer["a2.weights"], shorter["a2.weights"]);
  EXPECT_NE(longer["a1.weights"], shorter["a1.weights"]);
}

TEST(Training, FrozenParametersKeepTheirWeights) {
  const Model first = run_named("train", blob_table(), {{"model", {"F:4 F"}}, {"epochs", {"1"}}}).model;
  for (const char* optimizer : {"sgd", "lbfgs"}) {
    const Settings settings{{"freeze", {"f1,f2.bias"}}, {"optimizer", {optimizer}}, {"iterations", {"3"}}};
    const Model second = train_saved(first, blob_table(), settings).model;
    EXPECT_EQ(second["f1.weights"], first["f1.weights"]);
    EXPECT_EQ(second["f1.bias"], first["f1.bias"]);
    EXPECT_EQ(second["f2.bias"], first["f2.bias"]);
    EXPECT_NE(second["f2.weights"], first["f2.weights"]);
  }
  EXPECT_THAT([&] { train_saved(first, blob_table(), {{"freeze", {"f"}}}); }, fails_with("no layer or parameter 'f'"));
}

TEST(Training, ASavedBatchNormRefusesBatchesOfOneRow) {
  const Model saved = run_named("train", blob_table(), {{"model", {"F:4,bn F"}}, {"epochs", {"1"}}}).model;
  EXPECT_THAT(
      [&] {
        train_saved(saved, blob_table(), {{"batch", {"1"}}});
      },
      fails_with("at least 2 for the batch norm"));
}

TEST(Training, ARecurrentNetStandardizesEachFeatureOfASequence) {
  // The first feature tells the class, and the second has a large offset.
  const Examples rows{normal_tensor({60, 5, 2, 1}), Tensor({60}, DType::int64)};
  for (int64_t i = 0; i < rows.x.size(); ++i) {
    const auto label = static_cast<double>(i / 10 % 2);
    rows.y.set(i / 10, label);
    rows.x.set(i, rows.x.at(i) + (i % 2 == 0 ? 3 * label : 1000));
  }
  const Dataset data{.form = Form::images, .train = rows, .classes = {"a", "b"}};
  const Settings settings{{"model", {"LSTM:4 F"}}, {"optimizer", {"adam"}}, {"rate", {"0.05"}}, {"epochs", {"20"}}};
  EXPECT_GT(score(run_named("train", data, settings).model, rows).accuracy, 0.9);
  expect_same_on_workers(training_recipe(), data, {{"model", {"LSTM:4 F"}}, {"epochs", {"2"}}});
}

}  // namespace
}  // namespace plait::test

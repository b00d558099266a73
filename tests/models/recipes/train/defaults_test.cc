// What `plait train` chooses when the user leaves it open, and what it leaves alone.

#include <algorithm>
#include <cmath>

#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

std::string setting_in(const Result& result, const std::string& name) {
  const auto found = std::ranges::find_if(result.settings, [&](const auto& entry) { return entry.first == name; });
  return found == result.settings.end() ? "" : found->second;
}

bool has_metric(const Result& result, const std::string& name) {
  return std::ranges::count(result.metrics, name, &Metric::name) > 0;
}

/// A table of normal numbers. `label` gets a row's first two, and noise that the table does not hold.
Dataset table_where(int64_t rows, int64_t columns, bool classes,
                    const std::function<double(double, double, double)>& label) {
  const Examples all{normal_tensor({rows, columns}), classes ? Tensor({rows}, DType::int64) : Tensor({rows, 1})};
  for (int64_t row = 0; row < rows; ++row) {
    all.y.set(row, label(all.x.at(row * columns), all.x.at(row * columns + 1), Random(5).normal(row)));
  }
  return {.form = Form::table,
          .train = all,
          .classes = classes ? std::vector<std::string>{"no", "yes"} : std::vector<std::string>()};
}

Dataset table_of_noise() {
  return table_where(100, 20, true, [](double, double, double noise) { return noise > 0; });
}

TEST(Defaults, WhatIsNamedIsObeyed) {
  const auto trained = [](Settings settings) {
    settings["model"] = {"F"};
    return run_named("train", blob_table(), settings);
  };
  const Result epochs = trained({{"epochs", {"2"}}});
  EXPECT_EQ(setting_in(epochs, "optimizer"), "adam");
  EXPECT_EQ(epochs.metric("train_rows"), 240);
  EXPECT_EQ(epochs.metric("steps"), 6);
  EXPECT_FALSE(has_metric(epochs, "validation_rows"));

  const Result validated = trained({{"epochs", {"2"}}, {"validation", {"0.25"}}, {"momentum", {"0.8"}}});
  EXPECT_EQ(setting_in(validated, "optimizer"), "sgd");
  EXPECT_EQ(validated.metric("validation_rows"), 60);
  EXPECT_EQ(validated.metric("steps"), 4);

  const Result rate = trained({{"rate", {"0.05"}}, {"iterations", {"7"}}});
  EXPECT_EQ(setting_in(rate, "optimizer"), "sgd");
  EXPECT_EQ(setting_in(rate, "rate"), "0.05");
  EXPECT_EQ(setting_in(rate, "clip-norm"), "0");
  EXPECT_EQ(rate.metric("steps"), 7);
  EXPECT_EQ(run_named("train", blob_table(), {{"epochs", {"2"}}, {"batch", {"80"}}}).metric("steps"), 6);
}

TEST(Defaults, ARecipeKeepsItsSettings) {
  const Result result = run_named("sgd-mlp", blob_table(), {{"model", {"F"}}});
  EXPECT_EQ(setting_in(result, "optimizer"), "sgd");
  EXPECT_EQ(result.metric("steps"), 15 * 3);
  EXPECT_FALSE(has_metric(result, "validation_rows"));
}

TEST(Defaults, AnOpenRunStopsEarlyWithItsBestWeightsWhateverTheTestRows) {
  Dataset data = with_test_part(table_of_noise(), 1);
  const Settings settings{{"model", {"F:16,relu,bn F"}}, {"patience", {"4"}}};
  const Result result = run_named("train", data, settings);
  const std::vector<double> losses = std::get<Plot>(picture_of(result, "training-validation-loss").content).series[0].y;
  EXPECT_EQ(result.metric("best_epoch") + 4, losses.size());
  EXPECT_NEAR(result.metric("validation_loss"), std::ranges::min(losses), 1e-5);
  data.test.y = Tensor({data.test.rows()}, DType::int64);
  EXPECT_EQ(run_named("train", data, settings).model.weights(), result.model.weights());
}

TEST(Defaults, AReluNetLearnsFromManyBrightPixels) {
  Dataset data = striped_images(60);
  for (uint8_t& pixel : data.train.x.span<uint8_t>()) pixel = static_cast<uint8_t>(190 + pixel / 4);
  EXPECT_EQ(run_named("train", data, {{"model", {"F:16,relu F"}}, {"epochs", {"60"}}, {"batch", {"16"}}})
                .metric("test_accuracy"),
            1);
}

TEST(Defaults, TheTableNetLearnsWhatNoLineCanAndAPlaneExactly) {
  const Settings brief{{"patience", {"5"}}};
  const Dataset quadrants = table_where(200, 2, true, [](double a, double b, double) { return a * b > 0; });
  const Result result = run_named("train", quadrants, {{"epochs", {"12"}}});
  EXPECT_GT(result.metric("test_accuracy"), 0.85);

  const Dataset plane =
      table_where(120, 3, false, [](double a, double b, double noise) { return 5 * a - b + noise / 10; });
  const Result exact = run_named("train", plane, brief);
  EXPECT_LT(exact.metric("test_rmse"), 0.15);
  EXPECT_EQ(exact.metric("train_rows"), 96);  // The refit has used the validation rows too.
  EXPECT_NEAR(score(exact.model, with_test_part(plane, 1).test).rmse.value(), exact.metric("test_rmse"), 1e-5);
}

TEST(Defaults, EveryPhaseAndFoldResumesToTheSameBits) {
  const Dataset data = table_where(40, 2, true, [](double, double, double noise) { return noise > 0; });
  for (const Settings& settings :
       {Settings{{"patience", {"1"}}},
        Settings{{"model", {"F:3,bn F"}}, {"patience", {"2"}}, {"folds", {"2"}}, {"rate", {"0.5"}}}}) {
    Session session = test_session();
    std::vector<Archive> checkpoints;
    session.checkpoint_due = [] { return true; };
    session.save_checkpoint = [&](const Archive& checkpoint) { checkpoints.push_back(checkpoint); };
    const Result whole = run_named("train", data, settings, session);
    for (const size_t back : {size_t{1}, size_t{2}, size_t{4}, checkpoints.size() / 2}) {
      const Result resumed =
          run_named("train", data, settings,
                    {.execution = session.execution, .resume = checkpoints.at(checkpoints.size() - back)});
      EXPECT_EQ(resumed.model.weights(), whole.model.weights());
      for (const char* name : {"steps", "best_epoch", "validation_loss"})
        EXPECT_EQ(resumed.metric(name), whole.metric(name)) << name;
    }
  }
}

TEST(Defaults, RanksAgreeOnTheValidationRowsAndTheFolds) {
  expect_same_on_workers(training_recipe(), blob_table(),
                         {{"model", {"F"}}, {"epochs", {"3"}}, {"validation", {"0.2"}}, {"folds", {"2"}}});
  expect_same_on_workers(training_recipe(), blob_table(), {{"iterations", {"2"}}, {"rate", {"0.01"}}});
}

TEST(Defaults, TheConvNetTakesPicturesAndSequencesOfAnySize) {
  for (const Dims& sizes : {Dims{8, 8, 1}, {9, 70, 3}, {50, 3, 1}, {700, 2}, {2, 40, 1}}) {
    Dims dims = sizes;
    dims.insert(dims.begin(), 5);
    const Dataset data{.form = sizes.size() == 3 ? Form::images : Form::array,
                       .train = {normal_tensor(dims), Tensor::of<int64_t>({5}, {0, 1, 0, 1, 0})},
                       .classes = {"a", "b"}};
    const Model model = run_named("train", data, {{"iterations", {"1"}}}).model;
    EXPECT_TRUE(model.graph().find("c6.running_mean")) << to_string(sizes);
    EXPECT_EQ(output_of(model, "probabilities", data.train.x).dims(), (Dims{5, 2}));
  }
}

TEST(Defaults, MirroringLeavesLeftAndRightApart) {
  // The two classes are each other's mirror images.
  const Examples rows{normal_tensor({10, 8, 20, 1}), Tensor({10}, DType::int64)};
  for (int64_t i = 0; i < rows.x.size(); ++i) {
    const int64_t label = i / 160 % 2;
    rows.y.set(i / 160, static_cast<double>(label));
    rows.x.set(i, rows.x.at(i) / 10 + static_cast<double>(label == 0 ? i % 20 : 19 - i % 20) / 10);
  }
  const Result result =
      run_named("train", {.form = Form::images, .train = rows, .classes = {"right", "left"}}, {{"epochs", {"40"}}});
  EXPECT_LT(score(result.model, rows).loss, 0.3);
  EXPECT_FALSE(result.model.graph().find("mirror.weights"));
}

TEST(ClassWeights, ShiftTheAnswersTowardsAClass) {
  // The columns say nothing, so the best answer is the classes' weighted share.
  Dataset data = table_where(200, 2, true, [](double, double, double) { return 0; });
  for (int64_t row = 0; row < 200; row += 10) data.train.y.set(row, 1);
  data.test = data.train;
  const auto share_of_yes = [&](const std::string& weights) {
    const Model model =
        run_named("train", data, {{"model", {"F"}}, {"optimizer", {"lbfgs"}}, {"class-weights", {weights}}}).model;
    return output_of(model, "probabilities", Tensor({1, 2})).at(1);
  };
  EXPECT_NEAR(share_of_yes("no=1"), 0.1, 0.03);
  EXPECT_NEAR(share_of_yes("balanced"), 0.5, 0.05);
  EXPECT_NEAR(share_of_yes("yes=18,no=0.5"), 0.8, 0.05);
  EXPECT_THAT([&] { share_of_yes("maybe=2"); }, fails_with("no class 'maybe'"));
  EXPECT_THAT([&] { share_of_yes("yes"); }, fails_with("neither balanced nor"));
  EXPECT_THAT([&] { share_of_yes("yes=0,no=0"); }, fails_with("no class that counts"));
}

TEST(Folds, ScoreRowsThatTheirModelsNeverSaw) {
  const Settings settings{
      {"model", {"F:16,relu F"}}, {"optimizer", {"lbfgs"}}, {"iterations", {"30"}}, {"folds", {"3"}}};
  const Result result = run_named("train", table_of_noise(), settings);
  EXPECT_EQ(result.metric("train_accuracy"), 1);
  EXPECT_EQ(result.metric("train_rows"), 80);
  EXPECT_LT(result.metric("cross_validation_accuracy"), 0.7);
  EXPECT_NEAR(3 * result.metric("cross_validation_accuracy"),
              result.metric("fold_1_accuracy") + result.metric("fold_2_accuracy") + result.metric("fold_3_accuracy"),
              1e-12);

  const Result swept =
      run_named("train", blob_table(), {{"model", {"F"}}, {"epochs", {"2"}}, {"rate", {"0", "0.5"}}, {"folds", {"2"}}});
  EXPECT_EQ(swept.sweep.value().metric, "cross_validation_accuracy");
  EXPECT_EQ(swept.sweep.value().best, 1U);
  EXPECT_EQ(swept.metric("train_rows"), 240);
  EXPECT_THAT([&] { run_named("train", table_of_noise(), {{"folds", {"81"}}}); }, fails_with("only 80 training rows"));
}

TEST(Transfer, OtherLabelsGetANewHeadOnAFrozenBody) {
  const Model first = run_named("train", blob_table(), {{"model", {"F:8,bn,tanh F"}}, {"epochs", {"20"}}}).model;
  Dataset other = select_classes(blob_table(), {"c", "a"});
  other.classes = {"x", "y"};
  const Result result = train_saved(first, other, {{"freeze", {"body"}}, {"epochs", {"20"}}});
  EXPECT_EQ(schema_of(result.model).classes, other.classes);
  EXPECT_EQ(result.metric("test_accuracy"), 1);
  EXPECT_FALSE(result.model.graph().find("f2.weights"));
  for (const char* name : {"f1.weights", "f1.scale", "f1.running_mean"})
    EXPECT_EQ(result.model[name], first[name]) << name;

  // A frozen norm uses its states in training too, so the training loss is that of inference.
  const Result still = train_saved(result.model, other, {{"freeze", {"f1"}}, {"epochs", {"1"}}, {"rate", {"0"}}});
  EXPECT_NEAR(still.metric("loss"), score(result.model, with_test_part(other, 1).train).loss, 1e-5);

  other.classes.clear();
  other.train.y = other.train.y.to(DType::float32).reshaped({-1, 1});
  const Result amounts = train_saved(result.model, other, {{"epochs", {"30"}}});
  EXPECT_TRUE(schema_of(amounts.model).regression);
  EXPECT_LT(amounts.metric("test_rmse"), 0.25);
}

TEST(Transfer, SomeOfTheModelsOwnClassesKeepItsHead) {
  const Model first = run_named("train", blob_table(), {{"model", {"F"}}, {"optimizer", {"lbfgs"}}}).model;
  const Result result = train_saved(first, select_classes(blob_table(), {"c", "a"}), {{"iterations", {"1"}}});
  EXPECT_EQ(schema_of(result.model).classes, blob_table().classes);
  EXPECT_EQ(result.metric("test_accuracy"), 1);
}

TEST(Transfer, TheHeadIsFoundInAnyGraph) {
  const Value x = input_of({6, 6, 1});
  const Value maps = relu(conv(x, "c1", 4, 3));
  x.graph().output("y", softmax(global_mean_pool(conv(maps, "c2", 3, 1))));
  const Model model(x.graph());
  EXPECT_EQ(body_of(model).shape(), Shape({batch, 4}));
  EXPECT_EQ(body_weights(model), (std::vector{x.graph()["c1.weights"], x.graph()["c1.bias"]}));
  EXPECT_EQ(weighted_layers(x.graph()["y"])[0].fan_in(), 9);

  const Model ensemble = run_named("train", blob_table(), {{"iterations", {"1"}}}).model;
  EXPECT_EQ(body_of(ensemble).shape(), Shape({batch, 8 * 128}));
}

}  // namespace
}  // namespace plait::test

#include <cmath>
#include <set>

#include "plait/models/experiment/context.h"
#include "plait/models/experiment/phase_store.h"
#include "plait/models/generated/synthetic.h"
#include "plait/ops/ops.h"
#include "plait/optim/gradient_check.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// From "--hidden 20 --iterations 30".
Settings settings_from(const std::string& line) {
  Settings settings;
  const std::vector<std::string> words = split(line, ' ');
  for (size_t i = 0; i + 1 < words.size(); i += 2) settings[words[i].substr(2)] = {words[i + 1]};
  return settings;
}

Dataset data_for(const Recipe& recipe) {
  if (recipe.data == DataKind::scenes) return {.form = Form::images, .train = {dead_leaves(2, 128, Random(1))}};
  if (recipe.data == DataKind::text) return counting_text();
  return generated_data(recipe.data, 1).value_or(small_fashion());
}

Result run_small(const std::string& name, const std::string& line) {
  return run_named(name, data_for(*find_recipe(name)), settings_from(line));
}

/// A recipe at a small size, and the range of a figure that only learning reaches.
struct SmallRun {
  std::string line;
  std::string metric;
  double min;
  double max = 1;
};

// Guessing gives an accuracy of 0.1 among ten classes and 0.2 among five.
const std::map<std::string, SmallRun> kSmallRuns{
    {"sparse-autoencoder", {"--patch 5 --patches 1000 --hidden 12 --iterations 80", "train_rmse", 0, 0.11}},
    {"digit-autoencoder", {"--examples 500 --hidden 30 --iterations 60", "test_rmse", 0, 0.2}},
    {"pca-2d", {"", "first_eigenvalue", 0.1, 0.25}},
    {"pca", {"--patch 6 --patches 1000", "components_90", 5, 25}},
    {"softmax", {"--iterations 30", "test_accuracy", 0.75}},
    {"self-taught", {"--hidden 60 --autoencoder-decay 1e-4 --iterations 60", "test_accuracy", 0.6}},
    {"stacked-autoencoder", {"--examples 800 --hidden 20 --iterations 50", "test_accuracy", 0.65}},
    {"linear-decoder", {"--patch 4 --patches 1000 --hidden 24 --iterations 60", "train_rmse", 0, 0.3}},
    {"conv-pool", {"--patch 4 --patches 1000 --hidden 16 --iterations 40", "test_accuracy", 0.7}},
    {"digit-conv-pool",
     {"--patch 7 --patches 1000 --hidden 16 --classifier-hidden 20 --iterations 60", "test_accuracy", 0.6}},
    {"sparse-coding", {"--patch 4 --patches 1000 --bases 25 --batch 200 --iterations 20", "loss", 0, 0.11}},
    {"topographic-coding", {"--patch 4 --patches 1000 --bases 25 --batch 200 --iterations 20", "loss", 0, 0.24}},
    {"ica", {"--patch 4 --patches 1000 --features 10 --iterations 40", "loss", 0, 6.3}},
    {"linear-regression", {"", "test_rmse", 0.8, 1.3}},
    {"logistic-regression", {"--iterations 20", "test_accuracy", 0.93}},
    {"mlp", {"--hidden 20 --iterations 50", "test_accuracy", 0.7}},
    {"cnn", {"--batch 25 --rate 0.03 --epochs 4", "test_accuracy", 0.6}},
    {"rica", {"--patch 4 --patches 1000 --features 20 --iterations 40", "train_rmse", 0, 0.02}},
    {"rica-self-taught",
     {"--patch 5 --patches 1000 --features 8 --labelled-rows 500 --iterations 30", "test_accuracy", 0.7}},
    {"sgd-mlp", {"--batch 50 --epochs 6", "test_accuracy", 0.55}},
    {"sgd-cnn", {"--batch 50 --epochs 5", "test_accuracy", 0.6}},
    {"sgd-lenet", {"--batch 25 --rate 0.02 --epochs 4", "test_accuracy", 0.55}},
    {"sgd-autoencoder", {"--batch 50 --rate 0.05 --epochs 8", "test_rmse", 0, 0.11}},
    {"best-digits", {"--batch 25 --epochs 2", "test_accuracy", 0.55}},
    {"norb", {"--examples 1000 --window 3 --deviation 0.1 --epochs 3 --softmax-epochs 1", "test_accuracy", 0.55}},
    {"online-logistic", {"--epochs 5", "test_accuracy", 0.95}},
    {"online-mlp", {"--layers 8,4 --epochs 20", "test_accuracy", 0.95}},
    {"resnet", {"--examples 600 --maps 4 --batch 20 --epochs 2 --rate 0.02,warmup:5%,cosine", "test_accuracy", 0.4}},
    {"row-lstm", {"--hidden 16 --batch 25 --epochs 2 --rate 0.02,warmup:5%,cosine", "test_accuracy", 0.4}},
    {"vae", {"--hidden 30 --codes 4 --batch 25 --epochs 2 --iterations 120", "test_loss", 0, 100}},
    {"char-gpt",
     {"--layers 1 --heads 2 --width 16 --context 8 --rate 0.01 --iterations 80 --sample 20", "test_loss", 0, 0.7}},
    {"burgers", {"--layers 2 --hidden 8 --points 200 --edge-points 20 --iterations 100", "relative_error", 0, 0.6}},
};

std::vector<std::string> recipe_names() {
  std::vector<std::string> names;
  for (const Recipe* recipe : recipes()) names.push_back(recipe->name);
  return names;
}

class EachRecipe : public testing::TestWithParam<std::string> {
 protected:
  static const Recipe& recipe() { return *find_recipe(GetParam()); }

  /// Two convolutions of 5x5 do not fit 14x14, so those networks get each pixel four times.
  static Dataset data() {
    Dataset data = data_for(recipe());
    if (GetParam() != "sgd-lenet" && GetParam() != "best-digits") return data;
    const Formula doubled = [](const Value& x) {
      return reshape(broadcast_to(reshape(x, {batch, 14, 1, 14, 1}), {batch, 14, 2, 14, 2}), {batch, 28, 28, 1});
    };
    for (Examples* part : {&data.train, &data.test}) part->x = evaluate(doubled, part->x);
    return data;
  }
};

TEST_P(EachRecipe, LearnsAtASmallSizeAndItsModelTakesRawExamples) {
  const SmallRun& small = kSmallRuns.at(GetParam());
  const Dataset examples = data();
  Session session = test_session();
  int64_t step = 0;
  session.on_step = [&](const PhaseProgress& progress) { step = progress.step; };
  session.checkpoint_due = session.snapshot_due = [&] { return step == 1; };
  session.save_snapshot = [](const Result& snapshot) { EXPECT_NE(schema_of(snapshot.model).unfinished, ""); };
  const Result result = run(recipe(), examples, settings_from(small.line), session);
  EXPECT_GE(result.metric(small.metric), small.min);
  EXPECT_LE(result.metric(small.metric), small.max);
  if (Settings barely = settings_from(small.line); barely.contains("iterations") && small.min == 0) {
    barely["iterations"] = {"1"};
    EXPECT_GT(run(recipe(), examples, barely, test_session()).metric(small.metric), small.max) << "without learning";
  }

  std::set<std::string> names;
  for (const Picture& picture : result.pictures) EXPECT_TRUE(names.insert(picture.name).second) << picture.name;
  EXPECT_FALSE(names.empty());

  if (recipe().data == DataKind::text) return;  // Its model takes text, which deep_recipes_test.cc gives it.
  const Schema schema = schema_of(result.model);
  const bool of_patches = schema.example != schema_of(examples).example;
  const Tensor all = examples.train.empty() ? examples.test.x : examples.train.x;
  const Tensor raw = of_patches ? sample_patches(all, schema.example[0], 3, Random(1)) : all;
  const Tensor output = output_of(result.model, result.model.graph().outputs().front().first, raw);
  EXPECT_EQ(largest_difference(output, output), 0) << "not finite";
  if (schema.classes.empty() || small.metric != "test_accuracy") return;
  EXPECT_GE(score(result.model, select_classes(examples, schema.classes).test).accuracy, small.min - 0.05);
}

TEST_P(EachRecipe, GivesTheAnswerOfOneProcessOnWorkersOrRefusesThem) {
  Settings settings = settings_from(kSmallRuns.at(GetParam()).line);
  for (const auto& [name, value] : Settings{{"iterations", {"3"}}, {"examples", {"400"}}, {"labelled-rows", {"100"}}}) {
    if (std::ranges::count(recipe().options, name, &Option::name) > 0) settings[name] = value;
  }
  Dataset examples = data();
  if (!examples.test.empty()) examples.test = examples.test.slice(0, 100);
  if (recipe().spreads) return expect_same_on_workers(recipe(), examples, settings);
  EXPECT_THAT([&] { expect_same_on_workers(recipe(), examples, settings); },
              fails_with(GetParam() + " cannot be split"));
}

TEST_P(EachRecipe, ReadsNoOptionBeforeAPhaseThatItSaysDoesNotUseIt) {
  Settings settings = settings_from(kSmallRuns.at(GetParam()).line);
  Options declared = recipe().options;
  std::erase_if(declared, [](const Option& option) { return option.unused_by.empty(); });
  if (declared.empty()) GTEST_SKIP() << "it declares none";
  Choices::Values given;
  for (const auto& [name, values] : settings) given[name] = name == "iterations" || name == "epochs" ? "1" : values[0];
  const Dataset examples = data();
  const Session session = test_session();
  PhaseStore store(recipe(), examples, settings, session);
  // A context checks the declarations of the options that it is told are swept.
  Context context(Choices(recipe().options, given), declared, examples, session, store);
  EXPECT_NO_THROW(recipe().run(context));
}

TEST_P(EachRecipe, PassesTheGradientCheck) {
  const std::vector<Problem> problems = recipe().problems(1);
  EXPECT_FALSE(problems.empty());
  for (const Problem& problem : problems) EXPECT_LT(check_gradient(problem.model, problem.feeds).relative_error, 1e-7);
}

TEST_P(EachRecipe, HasDistinctOptionsWhoseDefaultsAreInStandardSpelling) {
  std::set<std::string> names;
  for (const Option& option : recipe().options) {
    EXPECT_TRUE(names.insert(option.name).second) << option.name;
    EXPECT_FALSE(option.help.empty()) << option.name;
    if (!option.default_value.empty()) {
      EXPECT_EQ(checked_value(option, option.default_value), option.default_value);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, EachRecipe, testing::ValuesIn(recipe_names()),
                         [](const auto& named) { return join(split(named.param, '-'), "_"); });

TEST(Recipes, TheAutoencodersUnitsAreAsSparseAsAsked) {
  const Result result = run_small("digit-autoencoder",
                                  "--examples 500 --hidden 30 --iterations 100 --sparsity 0.05 --sparsity-weight 30");
  const Tensor codes = output_of(result.model, "codes", small_fashion().test.x);
  EXPECT_LT(largest_difference(evaluate([](const Value& h) { return mean(h, {0}); }, codes), Tensor::full({30}, 0.05)),
            0.03);
}

TEST(Recipes, LinearRegressionEqualsTheClosedForm) {
  const Result result = run_small("linear-regression", "");
  EXPECT_EQ(result.metric("train_rows"), 400);
  EXPECT_NEAR(result.metric("train_rmse"), result.metric("closed_form_rmse"), 1e-5);
}

TEST(Recipes, LinearRegressionFitsTargetsWithALargeOffset) {
  Dataset table = generated_data(DataKind::regression, 1).value();
  const double expected = run_named("linear-regression", table, {}).metric("test_rmse");
  table.train = {table.train.x.to(DType::float64), table.train.y.to(DType::float64)};
  for (double& target : table.train.y.span<double>()) target += 1.7e9;
  const Result result = run_named("linear-regression", table, {});
  EXPECT_NEAR(result.metric("test_rmse"), expected, 1e-3);
  EXPECT_NEAR(result.metric("train_rmse"), result.metric("closed_form_rmse"), 1e-4);
}

TEST(Recipes, TheClosedFormOfFewRowsIsTheSameOnRanks) {
  const Dataset table{.name = "wide", .form = Form::table, .train = noisy_linear_table(10, 30, Random(1))};
  const Settings settings{{"iterations", {"2"}}};
  EXPECT_LT(run_named("linear-regression", table, settings).metric("closed_form_rmse"), 1e-6);
  expect_same_on_workers(*find_recipe("linear-regression"), table, settings);
}

TEST(Recipes, TheDigitAutoencoderTakesAnArrayAsPixels) {
  const Settings settings{{"examples", {"100"}}, {"hidden", {"4"}}, {"iterations", {"3"}}};
  Dataset array = small_fashion();
  array.form = Form::array;
  EXPECT_EQ(run_named("digit-autoencoder", array, settings).metric("test_rmse"),
            run_named("digit-autoencoder", small_fashion(), settings).metric("test_rmse"));
}

TEST(Recipes, IcaStaysOrthonormalAndWithinTheRankOfItsPatches) {
  const Result result = run_small("ica", "--patch 4 --patches 500 --iterations 10");
  EXPECT_LT(result.metric("orthonormality_error"), 1e-5);
  EXPECT_EQ(result.model["filters"].dims(), (Dims{16, 16}));
}

TEST(Recipes, ConvPoolOfASavedLinearDecoderEqualsItsCodesOfEachPatch) {
  const Dataset images = striped_images(60);
  const Result decoder =
      run_named("linear-decoder", images, settings_from("--patch 4 --patches 500 --hidden 6 --iterations 20"));
  EXPECT_EQ(std::get<Mosaic>(picture_of(decoder, "filters").content).tiles.dims(), (Dims{6, 4, 4, 3}));
  Session session = test_session();
  session.files.emplace("decoder", decoder.model);
  EXPECT_EQ(run_named("conv-pool", images, settings_from("--features decoder"), session).metric("test_accuracy"), 1);

  Dataset patches = images;
  patches.train.x = sample_patches(images.train.x, 4, 60, Random(1));
  const Model model =
      run_named("conv-pool", patches, settings_from("--features decoder --iterations 1"), session).model;
  const Tensor features = model.eval(model.graph()["logits"].input(0), {{"x", patches.train.x}});
  EXPECT_LT(largest_difference(features, output_of(decoder.model, "codes", patches.train.x)), 1e-5);
  EXPECT_THAT([&] { run_named("conv-pool", small_fashion(), settings_from("--features decoder"), session); },
              fails_with("do not fit images"));
}

TEST(Recipes, ConvPoolReadsTheTutorialsFeaturesColumnByColumn) {
  // One unit, which reads the green of a 2x2 patch's second row and first column.
  Archive file{.tensors = {{"optTheta", Tensor({12 + 12 + 1 + 12, 1})},
                           {"ZCAWhite", Tensor({12, 12})},
                           {"meanPatch", Tensor({12, 1})}}};
  file.tensors["optTheta"].set(5, 1);
  file.tensors["ZCAWhite"].set(5 * 12 + 5, 2);
  Session session = test_session();
  session.files.emplace("features.mat", file);
  const Result result = run_named("conv-pool", striped_images(20), settings_from("--features features.mat"), session);
  EXPECT_EQ(std::get<Mosaic>(picture_of(result, "filters").content).tiles,
            Tensor::of<float>({1, 2, 2, 3}, {0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0}));
}

TEST(Recipes, OtherClassesAndColourImagesWork) {
  const Dataset images = striped_images(100);
  EXPECT_EQ(run_named("online-logistic", images, settings_from("--epochs 20")).metric("test_accuracy"), 1);
  const Settings adam = settings_from("--window 3 --deviation 0.3 --bias true --optimizer adam --batch 10 --epochs 8");
  EXPECT_EQ(run_named("norb", images, adam).metric("test_accuracy"), 1);
  EXPECT_THAT([&] { run_named("self-taught", images, {}); }, fails_with("the data has 2 classes"));
}

TEST(Recipes, ThoseWithoutLabelsCanBeSwept) {
  for (const char* name : {"sparse-autoencoder", "pca", "linear-decoder", "sparse-coding", "ica", "rica"}) {
    Settings settings{{"patch", {"3"}}, {"patches", {"100", "200"}}};
    if (name != std::string("pca")) settings["iterations"] = {"2"};
    const Sweep sweep = run_named(name, data_for(*find_recipe(name)), settings).sweep.value();
    EXPECT_TRUE(std::isfinite(sweep.trials[0].score + sweep.trials[1].score)) << name;
  }
}

}  // namespace
}  // namespace plait::test

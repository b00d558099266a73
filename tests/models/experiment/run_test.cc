#include <map>

#include "plait/models/steps.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

const Settings kSmallStack{{"examples", {"200"}}, {"hidden", {"8"}}, {"iterations", {"4"}}};

Settings changed(Settings settings, const std::string& name, std::vector<std::string> values) {
  settings[name] = std::move(values);
  return settings;
}

/// Runs to the end, though interrupted after every `period` steps.
Result run_in_pieces(const std::string& name, const Dataset& data, const Settings& settings, int64_t period) {
  Session session = test_session();
  std::optional<Archive> saved;
  int64_t steps = 0;
  session.interrupted = [&] { return ++steps % period == 0; };
  session.save_checkpoint = [&](const Archive& checkpoint) { saved = checkpoint; };
  while (true) {
    try {
      return run_named(name, data, settings, session);
    } catch (const Interrupted&) {
      session.resume = saved;
    }
  }
}

void expect_resumes_exactly(const std::string& name, const Dataset& data, const Settings& settings, int64_t period) {
  const Result whole = run_named(name, data, settings);
  const Result pieced = run_in_pieces(name, data, settings, period);
  EXPECT_EQ(pieced.model.weights(), whole.model.weights()) << name;
  EXPECT_EQ(pieced.metric("loss"), whole.metric("loss")) << name;
  EXPECT_EQ(pieced.metric("steps"), whole.metric("steps")) << name;
  EXPECT_GT(pieced.metric("resumed_at_step"), 0) << name;
  EXPECT_EQ(std::get<Plot>(pieced.pictures.back().content).series[0].y,
            std::get<Plot>(whole.pictures.back().content).series[0].y)
      << name;
}

Session finished_session(const Settings& settings) {
  Session session = test_session();
  Archive saved;
  session.save_checkpoint = [&](const Archive& checkpoint) { saved = checkpoint; };
  run_named("stacked-autoencoder", small_fashion(), settings, session);
  return {.execution = session.execution, .resume = saved};
}

TEST(Resume, PhasesGiveTheSameBits) {
  expect_resumes_exactly("stacked-autoencoder", small_fashion(), kSmallStack, 3);
  expect_resumes_exactly("stacked-autoencoder", small_fashion(), kSmallStack, 4);  // At each phase's last step.
}

TEST(Resume, EveryMethodGivesTheSameBits) {
  const Settings network{{"model", {"A:8 F:8,dropout:0.2 F"}}, {"examples", {"250"}}, {"epochs", {"2"}}};
  expect_resumes_exactly("train", small_fashion(), network, 2);
  expect_resumes_exactly("train", small_fashion(),
                         changed(changed(network, "optimizer", {"adam"}), "iterations", {"5"}), 4);
  const Settings patches{{"patch", {"4"}}, {"patches", {"200"}}, {"iterations", {"5"}}};
  expect_resumes_exactly("ica", small_fashion(), patches, 2);
  expect_resumes_exactly("topographic-coding", small_fashion(),
                         changed(changed(patches, "bases", {"16"}), "batch", {"50"}), 2);
  expect_resumes_exactly("norb", small_fashion(),
                         {{"examples", {"200"}}, {"window", {"3"}}, {"epochs", {"2"}}, {"softmax-epochs", {"1"}}}, 3);
}

TEST(Resume, RunningStatisticsAndACurveByStepsGiveTheSameBits) {
  Dataset images = striped_images(12);
  expect_resumes_exactly("resnet", images, {{"maps", {"2"}}, {"batch", {"4"}}, {"epochs", {"2"}}}, 2);
  const Settings gpt{
      {"layers", {"1"}}, {"width", {"4"}}, {"context", {"4"}}, {"iterations", {"80"}}, {"sample", {"1"}}};
  expect_resumes_exactly("char-gpt", counting_text(), gpt, 27);
}

TEST(Resume, ASweepGivesTheSameBits) {
  expect_resumes_exactly("stacked-autoencoder", small_fashion(), changed(kSmallStack, "decay", {"0.1", "0.001"}), 7);
}

TEST(Resume, AFinishedRunTakesNoMoreSteps) {
  Session session = finished_session(kSmallStack);
  session.on_step = [](const PhaseProgress&) { ADD_FAILURE(); };
  EXPECT_EQ(run_named("stacked-autoencoder", small_fashion(), kSmallStack, session).metric("resumed_at_step"), 16);
}

TEST(Resume, NamesWhatDiffers) {
  Session session = finished_session(kSmallStack);
  const auto resumed = [&](const Dataset& data, const Settings& settings) {
    return [=, &session] { run_named("stacked-autoencoder", data, settings, session); };
  };
  EXPECT_NO_THROW(resumed(small_fashion(), changed(kSmallStack, "decay", {"1e-4"}))());
  EXPECT_THAT(resumed(small_fashion(), changed(kSmallStack, "hidden", {"9"})),
              fails_with("`hidden` was '8', but is now '9'"));
  EXPECT_THAT(resumed(small_fashion(), changed(kSmallStack, "softmax-iterations", {"100"})),
              fails_with("`softmax-iterations` was '4'"));
  Dataset altered = small_fashion();
  altered.train.x = altered.train.x.clone();
  altered.train.x.set(0, 1);
  EXPECT_THAT(resumed(altered, kSmallStack), fails_with("the data was"));
  EXPECT_THAT([&] { run_named("softmax", small_fashion(), {}, session); }, fails_with("the recipe was"));
  session.seed = 2;
  EXPECT_THAT(resumed(small_fashion(), kSmallStack), fails_with("`seed` was '1'"));
}

TEST(Sweep, PhasesBeforeTheOptionRunOnce) {
  std::map<std::string, int> starts;
  Session session = test_session();
  session.on_step = [&](const PhaseProgress& progress) {
    starts[std::string(progress.phase)] += progress.step == 1 ? 1 : 0;
  };
  run_named("self-taught", small_fashion(), changed(kSmallStack, "decay", {"1", "0.01"}), session);
  EXPECT_EQ(starts,
            (std::map<std::string, int>{{"autoencoder", 1}, {"decay=1 softmax", 1}, {"decay=0.01 softmax", 1}}));
}

TEST(Sweep, APhasesKeyIsDeclaredAndAWrongDeclarationIsRefused) {
  int computed = 0;
  Recipe recipe{.name = "custom", .options = {decay_option(1e-4), iterations_option(2)}};
  bool reads_inside = true;
  recipe.run = [&](Context& context) {
    context.once("first", [&] { return ++computed + (reads_inside ? context.real("decay") : 0); });
    const Split data = context.split();
    const Model model = train_softmax(context, data);
    report_scores(context, model, data);
    return model;
  };
  const auto sweep = [&] { run(recipe, blob_table(), {{"decay", {"0.1", "0.2"}}}, test_session()); };
  sweep();
  EXPECT_EQ(computed, 2);

  recipe.options = unused_by({"first"}, recipe.options);
  EXPECT_THAT(sweep, fails_with("declares `decay` unused by the first phase"));
  reads_inside = false;
  computed = 0;
  sweep();
  EXPECT_EQ(computed, 1);
}

TEST(Sweep, ATrialDoesNotDependOnTheOthers) {
  const Settings base = changed(kSmallStack, "decay", {"0.01", "1e-4"});
  const Sweep forward = run_named("self-taught", small_fashion(), changed(base, "hidden", {"4", "8"})).sweep.value();
  const Sweep backward = run_named("self-taught", small_fashion(), changed(base, "hidden", {"8", "4"})).sweep.value();
  ASSERT_EQ(forward.trials.size(), 4U);
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(forward.trials[i].values, backward.trials[(i + 2) % 4].values);
    EXPECT_EQ(forward.trials[i].score, backward.trials[(i + 2) % 4].score);
  }
}

TEST(Sweep, ChoosesOnValidationRowsAlone) {
  const Settings settings{{"decay", {"10", "0.001"}}, {"iterations", {"20"}}};
  const Result result = run_named("softmax", small_fashion(), settings);
  const Sweep sweep = result.sweep.value();
  EXPECT_EQ(sweep.metric, "validation_accuracy");
  EXPECT_EQ(sweep.best, 1U);
  EXPECT_EQ(result.metric("train_rows") + result.metric("validation_rows"), 1500);

  Dataset other_test = small_fashion();
  other_test.test.y = Tensor({500}, DType::int64);
  EXPECT_EQ(run_named("softmax", other_test, settings).sweep.value().trials[1].score, sweep.trials[1].score);
}

TEST(Sweep, SurvivesATrialThatDiverges) {
  const Dataset table = generated_data(DataKind::regression, 1).value();
  const Sweep sweep = run_named("train", table, {{"model", {"F"}}, {"rate", {"1e6", "0.05", "1e-6"}}}).sweep.value();
  EXPECT_EQ(sweep.metric, "validation_rmse");
  EXPECT_THAT(sweep.trials[0].score, testing::IsNan());
  EXPECT_EQ(sweep.best, 1U);
  EXPECT_THROW(run_named("train", table, {{"model", {"F"}}, {"rate", {"1e6", "1e7"}}}), TrainingDiverged);
}

TEST(Settings, MistakesAreNamedBeforeAnyWork) {
  const auto checked = [](const std::string& recipe, const std::string& name, const std::string& value) {
    return [=] { check_settings(*find_recipe(recipe), {{name, {value}}}); };
  };
  EXPECT_THAT(checked("softmax", "hidden", "3"), fails_with("softmax has no option `hidden`"));
  EXPECT_THAT(checked("softmax", "iterations", "0"), fails_with("`iterations`: '0' is not a whole number from 1"));
  EXPECT_THAT(checked("softmax", "decay", "inf"), fails_with("`decay`: 'inf' is not a number"));
  EXPECT_THAT(checked("norb", "optimizer", "sgd"), fails_with("not one of cg, adam"));
  EXPECT_THAT(checked("cnn", "rate", "fast"), fails_with("`rate`"));
  EXPECT_THAT(checked("online-mlp", "layers", "3,,4"), fails_with("`layers`"));
  EXPECT_THAT(checked("online-mlp", "digits", "3"), fails_with("not two different classes"));

  Session session = test_session();
  session.on_step = [](const PhaseProgress&) { ADD_FAILURE(); };
  EXPECT_THAT(
      [&] {
        run_named("conv-pool", small_fashion(), {{"pool", {"8"}}}, session);
      },
      fails_with("`pool` is 8, but can be at most 7"));
}

TEST(Settings, DataOfTheWrongKindIsRefused) {
  EXPECT_THAT([] { run_named("softmax", generated_data(DataKind::points, 1).value(), {}); },
              fails_with("needs labels"));
  EXPECT_THAT([] { run_named("pca", blob_table(), {}); }, fails_with("needs images"));
  EXPECT_THAT([] { run_named("conv-pool", blob_table(), {}); }, fails_with("needs images"));
  EXPECT_THAT([] { run_named("pca-2d", blob_table(), {}); }, fails_with("two coordinates"));
  EXPECT_THAT([] { run_named("linear-regression", blob_table(), {}); }, fails_with("continuous target"));
}

}  // namespace
}  // namespace plait::test

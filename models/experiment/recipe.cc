#include "plait/models/experiment/recipe.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "plait/models/experiment/context.h"
#include "plait/models/experiment/phase_store.h"

namespace plait {
namespace {

constexpr size_t kMaxTrials = 10'000;

std::map<std::string, Recipe, std::less<>>& recipe_registry() {
  static std::map<std::string, Recipe, std::less<>> registry;
  return registry;
}

/// Checks the settings, and returns them in their standard spelling.
Settings checked_settings(const Recipe& recipe, Settings settings, const Session& session) {
  if (session.execution.workers && !recipe.spreads) {
    fail("the rows of ", recipe.name, " cannot be split among ranks; run it as one process");
  }
  size_t trials = 1;
  for (auto& [name, values] : settings) {
    const auto option = std::ranges::find(recipe.options, name, &Option::name);
    if (option == recipe.options.end()) fail(recipe.name, " has no option ", Setting{name});
    if (values.empty()) fail(Setting{name}, " needs a value");
    trials *= values.size();
    if (trials > kMaxTrials) fail("a sweep can have at most ", kMaxTrials, " trials");
    for (std::string& value : values) {
      if (!session.files.contains(value)) value = checked_value(*option, value);
    }
  }
  return settings;
}

void expect_kind(const Recipe& recipe, const Dataset& data) {
  const auto expect = [&](bool holds, std::string_view need) {
    if (!holds) fail(recipe.name, " needs ", need, ", which ", data.name, " does not have");
  };
  if (recipe.data != DataKind::solution) expect(!data.train.empty(), "training rows");
  switch (recipe.data) {
    case DataKind::labelled_images:
      return expect(data.classes.size() > 1 && data.train.labelled(), "labels of two or more classes");
    case DataKind::scenes:
      return expect(data.train.x.rank() == 4, "images");
    case DataKind::points:
      return expect(data.train.x.rank() == 2 && data.train.x.row_size() == 2, "points of two coordinates");
    case DataKind::regression:
      return expect(data.is_regression(), "a continuous target");
    case DataKind::text:
      return expect(data.train.x.rank() == 1 && data.train.x.dtype() == DType::uint8, "the bytes of a text");
    case DataKind::solution:
      return expect(data.is_regression() && data.scored().x.dims() == Dims{data.scored().y.size(), 2},
                    "points (x, t) with one value each");
    default:
      return;
  }
}

/// Lists every combination of the values. Recipes list their options phase by phase, and the last option changes
/// fastest, so trials that share their early phases follow one another.
std::vector<Choices::Values> combinations(const Recipe& recipe, const Settings& settings) {
  std::vector<Choices::Values> all(1);
  for (const Option& option : recipe.options) {
    if (!settings.contains(option.name)) continue;
    std::vector<Choices::Values> extended;
    for (const Choices::Values& earlier : all) {
      for (const std::string& value : settings.at(option.name)) extended.emplace_back(earlier)[option.name] = value;
    }
    all = std::move(extended);
  }
  return all;
}

double number_in(const Metric& metric) {
  if (const int64_t* count = std::get_if<int64_t>(&metric.value)) return static_cast<double>(*count);
  if (const double* real = std::get_if<double>(&metric.value)) return *real;
  fail("there is no number ", metric.name);
}

/// One run of a recipe, whose reports are still to be computed.
struct TrainedTrial {
  std::unique_ptr<Context> context;  ///< The reports point to it, so it must not move.
  Model model;
};

/// Trains every trial, fills in the sweep's table, and returns the best trial.
TrainedTrial best_of_sweep(Sweep& sweep, const std::vector<Choices::Values>& trials, PhaseStore& store,
                           const std::function<TrainedTrial(const Choices::Values&)>& train) {
  std::optional<TrainedTrial> best;
  for (const Choices::Values& given : trials) {
    Sweep::Trial& trial = sweep.trials.emplace_back(Sweep::Trial{.score = std::nan("")});
    for (const std::string& name : sweep.options) trial.values.push_back(given.at(name));
    try {
      TrainedTrial trained = train(given);
      const Metric validation = trained.context->validation_score();
      sweep.metric = validation.name;
      trial.score = number_in(validation);
      const double best_score = sweep.trials[sweep.best].score;
      const bool better = sweep.metric.ends_with("accuracy") ? trial.score > best_score : trial.score < best_score;
      if (better || !best || std::isnan(best_score)) {
        store.set_stand_in(trained.model);
        best = std::move(trained);
        sweep.best = sweep.trials.size() - 1;
      }
    } catch (const TrainingDiverged&) {
      if (!best && sweep.trials.size() == trials.size()) throw;
    }
  }
  return std::move(best).value();
}

}  // namespace

double Result::metric(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  if (found == metrics.end()) fail("there is no number ", name);
  return number_in(*found);
}

RegisteredRecipe::RegisteredRecipe(Recipe recipe) {
  const std::string name = recipe.name;
  if (!recipe_registry().emplace(name, std::move(recipe)).second) fail("there are two recipes named ", name);
}

std::vector<const Recipe*> recipes() {
  std::vector<const Recipe*> all;
  for (const auto& [name, recipe] : recipe_registry()) all.push_back(&recipe);
  return all;
}

const Recipe* find_recipe(std::string_view name) {
  const auto found = recipe_registry().find(name);
  return found == recipe_registry().end() ? nullptr : &found->second;
}

void check_settings(const Recipe& recipe, const Settings& settings, const Session& session) {
  checked_settings(recipe, settings, session);
}

Dataset spread(Dataset data, DataKind kind, const Execution& execution) {
  if (!execution.workers || kind == DataKind::text || kind == DataKind::solution) return data;
  for (Examples* part : {&data.train, &data.test}) {
    expect_agreement("labels", checksum(part->y, execution), execution);
    if (kind == DataKind::scenes) continue;
    part->x = spread(part->x, execution);
    if (part->mapped && !part->x.is_pixels()) part->x = part->x.to(part->mapped->dtype);
    part->mapped = nullptr;
  }
  return data;
}

Result run(const Recipe& recipe, const Dataset& all_data, const Settings& settings, const Session& session) {
  if (recipe.predecessor != nullptr && session.resume && has_fixed_defaults(*session.resume)) {
    return run(*recipe.predecessor, all_data, settings, session);
  }
  const Settings checked = checked_settings(recipe, settings, session);
  expect_kind(recipe, all_data);
  const Dataset data = spread(all_data, recipe.data, session.execution);
  PhaseStore store(recipe, data, checked, session);
  Options swept;
  Sweep sweep;
  for (const Option& option : recipe.options) {
    if (!checked.contains(option.name) || checked.at(option.name).size() == 1) continue;
    swept.push_back(option);
    sweep.options.push_back(option.name);
  }
  const auto train = [&](const Choices::Values& given) {
    auto context = std::make_unique<Context>(Choices(recipe.options, given), swept, data, session, store);
    Model model = recipe.run(*context);
    return TrainedTrial{std::move(context), std::move(model)};
  };
  const std::vector<Choices::Values> trials = combinations(recipe, checked);
  const TrainedTrial trained = swept.empty() ? train(trials.front()) : best_of_sweep(sweep, trials, store, train);

  // Training is the costly part, so its result is made safe before anything else can fail or take long.
  store.save_finished();
  if (session.save_model) session.save_model(trained.model);
  Result result = trained.context->result(recipe, trained.model);
  if (!swept.empty()) result.sweep = std::move(sweep);
  return result;
}

}  // namespace plait

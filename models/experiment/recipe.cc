#include "plait/models/experiment/recipe.h"

#include <algorithm>
#include <cmath>

#include "plait/models/experiment/context.h"
#include "plait/models/experiment/phase_store.h"

namespace plait {
namespace {

constexpr size_t kMaxTrials = 10'000;

std::map<std::string, Recipe, std::less<>>& recipe_registry() {
  static std::map<std::string, Recipe, std::less<>> registry;
  return registry;
}

/// The settings in their standard spelling.
Settings checked_settings(const Recipe& recipe, Settings settings, const Session& session) {
  if (session.execution.workers && !recipe.spreads) {
    fail("the rows of ", recipe.name, " cannot be split among ranks; run it as one process");
  }
  size_t trials = 1;
  for (auto& [name, values] : settings) {
    const auto option = std::ranges::find(recipe.options, name, &Option::name);
    if (option == recipe.options.end()) fail(recipe.name, " has no option ", in_quotes("--" + name));
    if (values.empty()) fail("--", name, " needs a value");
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
  expect(!data.train.empty(), "training rows");
  switch (recipe.data) {
    case DataKind::labelled_images:
      return expect(data.classes.size() > 1 && data.train.labelled(), "labels of two or more classes");
    case DataKind::scenes:
      return expect(data.train.x.rank() == 4, "images");
    case DataKind::points:
      return expect(data.train.x.rank() == 2 && data.train.x.row_size() == 2, "points of two coordinates");
    case DataKind::regression:
      return expect(data.is_regression(), "a continuous target");
    default:
      return;
  }
}

/// Every combination of the values. Recipes list their options stage by stage, and the last option changes fastest, so
/// trials that share their early stages follow one another.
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

const Metric& validation_metric(const Result& result) {
  const auto found =
      std::ranges::find_if(result.metrics, [](const Metric& metric) { return metric.name.starts_with("validation_"); });
  if (found == result.metrics.end()) fail("this recipe gives no validation score, so it cannot be swept");
  return *found;
}

Result best_of_sweep(Sweep sweep, const std::vector<Choices::Values>& trials,
                     const std::function<Result(const Choices::Values&)>& run_trial) {
  std::optional<Result> best;
  for (const Choices::Values& given : trials) {
    Sweep::Trial& trial = sweep.trials.emplace_back(Sweep::Trial{.score = std::nan("")});
    for (const std::string& name : sweep.options) trial.values.push_back(given.at(name));
    try {
      Result result = run_trial(given);
      sweep.metric = validation_metric(result).name;
      trial.score = result.metric(sweep.metric);
      const double best_score = sweep.trials[sweep.best].score;
      const bool better = sweep.metric.ends_with("accuracy") ? trial.score > best_score : trial.score < best_score;
      if (better || !best || std::isnan(best_score)) {
        best = std::move(result);
        sweep.best = sweep.trials.size() - 1;
      }
    } catch (const TrainingDiverged&) {
      if (!best && sweep.trials.size() == trials.size()) throw;
    }
  }
  best.value().sweep = std::move(sweep);
  return *std::move(best);
}

}  // namespace

double Result::metric(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  if (found == metrics.end() || std::holds_alternative<std::string>(found->value)) fail("there is no number ", name);
  const int64_t* count = std::get_if<int64_t>(&found->value);
  return count != nullptr ? static_cast<double>(*count) : std::get<double>(found->value);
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
  if (!execution.workers) return data;
  for (Examples* part : {&data.train, &data.test}) {
    expect_agreement("labels", checksum(part->y, execution), execution);
    if (kind != DataKind::scenes) part->x = spread(part->x, execution);
  }
  return data;
}

Result run(const Recipe& recipe, const Dataset& all_data, const Settings& settings, const Session& session) {
  const Settings checked = checked_settings(recipe, settings, session);
  expect_kind(recipe, all_data);
  const Dataset data = spread(all_data, recipe.data, session.execution);
  StageStore store(recipe, data, checked, session);
  std::vector<std::string> swept;
  for (const Option& option : recipe.options) {
    if (checked.contains(option.name) && checked.at(option.name).size() > 1) swept.push_back(option.name);
  }
  const auto run_trial = [&](const Choices::Values& given) {
    Context context(Choices(recipe.options, given), swept, data, session, store);
    return context.result(recipe, recipe.run(context));
  };
  const std::vector<Choices::Values> trials = combinations(recipe, checked);
  Result result = swept.empty() ? run_trial(trials.front()) : best_of_sweep({.options = swept}, trials, run_trial);
  store.save_finished();
  return result;
}

}  // namespace plait

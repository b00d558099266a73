#include <algorithm>

#include "plait/frontends/python/binding.h"
#include "plait/models/experiment/recipe.h"

namespace plait::python {
namespace {

/// The command line's dashes are underscores in Python.
std::string with_separator(std::string name, char separator) {
  std::ranges::replace_if(
      name, [](char letter) { return letter == '-' || letter == '_'; }, separator);
  return name;
}

nb::object contents_of(const Mosaic& mosaic) { return to_array(mosaic.tiles); }
nb::object contents_of(const Heatmap& heatmap) { return to_array(heatmap.values); }
nb::object contents_of(const Confusion& confusion) { return to_array(confusion.counts); }
nb::object contents_of(const Passage& passage) { return to_str(passage.text); }
nb::object contents_of(const Plot& plot) {
  nb::dict lines;
  for (const Series& series : plot.series) lines[to_str(series.name)] = std::pair(series.x, series.y);
  return lines;
}

nb::dict metrics_of(const Result& result) {
  nb::dict metrics;
  for (const Metric& metric : result.metrics) metrics[to_str(metric.name)] = metric.value;
  return metrics;
}

nb::dict pictures_of(const Result& result) {
  nb::dict pictures;
  for (const Picture& picture : result.pictures) {
    pictures[to_str(picture.name)] =
        std::visit([](const auto& content) { return contents_of(content); }, picture.content);
  }
  return pictures;
}

nb::dict settings_of(const Result& result) {
  nb::dict settings;
  for (const auto& [name, value] : result.settings) settings[to_str(with_separator(name, '_'))] = to_str(value);
  return settings;
}

nb::list trials_of(const Result& result) {
  nb::list trials;
  for (const Sweep::Trial& trial : result.sweep.value_or(Sweep()).trials) {
    nb::dict row;
    for (size_t i = 0; i < trial.values.size(); ++i)
      row[to_str(with_separator(result.sweep->options[i], '_'))] = trial.values[i];
    row[to_str(result.sweep->metric)] = trial.score;
    trials.append(row);
  }
  return trials;
}

nb::dict options_of(const Recipe& recipe) {
  nb::dict options;
  for (const Option& option : recipe.options) {
    options[to_str(with_separator(option.name, '_'))] =
        option.help + (option.default_value.empty() ? "" : " (default: " + option.default_value + ")");
  }
  return options;
}

}  // namespace
}  // namespace plait::python

PLAIT_RECORD(Result, it.model, plait::python::metrics_of(it), plait::python::pictures_of(it),
             plait::python::settings_of(it), it.notes, plait::python::trials_of(it));
PLAIT_RECORD(Recipe, it.name, it.summary, plait::python::options_of(it));

namespace plait::python {
namespace {

/// A setting's value as the command line would take it. A model or a dict of arrays stands for the file that holds it.
std::string word_for(nb::handle value, Session& session) {
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value) ? "true" : "false";
  if (!nb::isinstance<Model>(value) && !nb::isinstance<nb::dict>(value)) return from_str(nb::str(value));
  const std::string name = text("given-", session.files.size() + 1, ".plait");
  if (nb::isinstance<Model>(value)) {
    session.files.emplace(name, nb::cast<const Model&>(value).clone());
  } else {
    Archive arrays;
    for (const Feed& array : to_feeds(value)) arrays.tensors[array.name] = array.tensor.clone();
    session.files.emplace(name, arrays);
  }
  return name;
}

Result run_recipe(const Recipe& recipe, const Dataset* given, uint64_t seed, int threads, std::optional<bool> shows_bar,
                  const nb::kwargs& keywords) {
  Watch watch(shows_bar);
  Session session{.seed = seed, .execution = {.threads = threads}};
  session.on_step = [&](const PhaseProgress& progress) {
    watch.after_step(progress.phase, progress.step, progress.steps, progress.loss);
  };
  Settings settings;
  for (const auto [key, value] : keywords) {
    if (value.is_none()) continue;
    std::vector<std::string>& words = settings[with_separator(from_str(key), '-')];
    const bool is_sweep = nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value);
    for (const nb::handle one : is_sweep ? nb::tuple(value) : nb::make_tuple(value))
      words.push_back(word_for(one, session));
  }
  const WithoutGil released;
  check_settings(recipe, settings, session);
  for (const std::string& word : settings.contains("model") ? settings["model"] : std::vector<std::string>()) {
    // Each reading of a table numbers its categories and orders its columns in a way of its own.
    const Model* const model = session.files.contains(word) ? std::get_if<Model>(&session.files.at(word)) : nullptr;
    if (model == nullptr || given == nullptr || given->table.empty() || given->table_is_fitted) continue;
    if (!schema_of(*model).table.empty())
      fail("to train a model further, read the table with read_dataset(path, model=model)");
  }
  if (given != nullptr) return run(recipe, *given, settings, session);
  const std::optional<Dataset> generated = generated_data(recipe.data, seed);
  if (!generated) fail("the recipe ", recipe.name, " needs data");
  return run(recipe, *generated, settings, session);
}

}  // namespace

void bind_recipes(nb::module_& module) {
  module
      .def(
          "recipes",
          [] {
            std::vector<Recipe> listed;
            for (const Recipe* recipe : recipes()) listed.push_back(*recipe);
            return listed;
          },
          "The recipes that `run` knows.")
      .def(
          "run",
          [](const std::string& name, const Dataset* data, uint64_t seed, int threads, std::optional<bool> shows_bar,
             const nb::kwargs& settings) {
            const Recipe* const recipe = find_recipe(with_separator(name, '-'));
            if (recipe == nullptr) fail("there is no recipe '", name, "'; plait.recipes() lists them");
            return run_recipe(*recipe, data, seed, threads, shows_bar, settings);
          },
          "recipe"_a, "data"_a = nb::none(), nb::kw_only(), "seed"_a = 1, "threads"_a = 0, "progress"_a = nb::none(),
          "settings"_a,
          "Runs a recipe, as `plait run` does. The settings are its options, and a list of values makes a sweep.\n"
          "An option that names a file takes a Model or a dict of arrays.")
      .def(
          "train",
          [](const Dataset& data, uint64_t seed, int threads, std::optional<bool> shows_bar,
             const nb::kwargs& settings) {
            return run_recipe(training_recipe(), &data, seed, threads, shows_bar, settings);
          },
          "data"_a, nb::kw_only(), "seed"_a = 1, "threads"_a = 0, "progress"_a = nb::none(), "settings"_a,
          "Trains a network, as `plait train` does. The setting `model` is a signature, or a Model to train a copy "
          "of.");
}

}  // namespace plait::python

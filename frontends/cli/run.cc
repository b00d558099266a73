#include "plait/frontends/cli/commands.h"
#include "plait/frontends/cli/experiment.h"
#include "plait/frontends/cli/model_files.h"
#include "plait/frontends/cli/shared_options.h"
#include "plait/frontends/data/arrays.h"

namespace plait::cli {
namespace {

LabelUse label_use_of(DataKind kind) {
  if (kind == DataKind::any) return LabelUse::optional;
  return kind == DataKind::labelled_images || kind == DataKind::regression ? LabelUse::required : LabelUse::ignored;
}

std::variant<Model, Archive> read_model_or_arrays(const std::string& path, const Arguments& arguments) {
  if (names_model(path)) return open_model(path, model_options_of(arguments));
  Archive archive;
  for (const NamedArray& array : read_arrays(path)) archive.tensors[array.name] = array.tensor;
  return archive;
}

void run_recipe(const Recipe& recipe, const Arguments& arguments) {
  Experiment experiment{.recipe = recipe, .label_use = label_use_of(recipe.data)};
  for (const Option& option : recipe.options) {
    if (option.type != Option::Type::file) continue;
    for (const std::string& path : arguments.values(option.name)) {
      experiment.files.emplace(path, read_model_or_arrays(path, arguments));
    }
  }
  conduct(experiment, arguments);
}

}  // namespace

Command run_command() {
  return {.syntax = {"run", {"RECIPE"}},
          .summary = "Run a reference experiment from its data to its report",
          .details = "'plait list' names the recipes, and 'plait run RECIPE --help' lists the options of one."};
}

Command recipe_command(const Recipe& recipe) {
  return {.syntax = {"run " + recipe.name, {}, experiment_options(recipe)},
          .summary = recipe.summary,
          .action = [&recipe](const Arguments& arguments) { run_recipe(recipe, arguments); }};
}

}  // namespace plait::cli

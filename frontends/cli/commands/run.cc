#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/experiment/experiment.h"

namespace plait::cli {

Command run_command() {
  return {.syntax = {"run", {"RECIPE"}},
          .summary = "Run a reference experiment from its data to its report",
          .details = "'plait list' names the recipes, and 'plait run RECIPE --help' lists the options of one."};
}

Command recipe_command(const Recipe& recipe) {
  return {.syntax = {"run " + recipe.name, {}, experiment_options(recipe)},
          .summary = recipe.summary,
          .action = [&recipe](const Arguments& arguments) { run_experiment(recipe, arguments); }};
}

}  // namespace plait::cli

#pragma once

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/models/experiment/recipe.h"

namespace plait::cli {

// `plait run` and `plait train` share this code, since both run a Recipe and fill a folder.

/// The recipe's own options, then those of the data and of the run.
std::vector<OptionGroup> experiment_options(const Recipe& recipe);

/// Reads the data, trains with checkpoints, and writes and prints the results.
void run_experiment(const Recipe& recipe, const Arguments& arguments);

}  // namespace plait::cli

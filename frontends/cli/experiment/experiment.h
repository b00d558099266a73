#pragma once

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/models/experiment/recipe.h"

namespace plait::cli {

// What `plait run` and `plait train` share: both run a Recipe and fill a folder.

/// The recipe's own options, then those of the data and of the run.
std::vector<OptionGroup> experiment_options(const Recipe& recipe);

/// Reads the data, trains with checkpoints, and writes and prints the results.
void conduct(const Recipe& recipe, const Arguments& arguments);

}  // namespace plait::cli

#pragma once

#include "plait/frontends/cli/arguments.h"
#include "plait/frontends/data/read.h"
#include "plait/models/recipe.h"

namespace plait::cli {

// What `plait run` and `plait train` share: both run a Recipe and fill a folder.

/// The recipe's own options, then those of the data and of the run.
std::vector<OptionGroup> experiment_options(const Recipe& recipe);

/// What a command decides before its recipe can run.
struct Experiment {
  const Recipe& recipe;
  decltype(Session::files) files;  ///< The contents of the files that options name.
  LabelUse label_use = LabelUse::optional;
  std::optional<Schema> schema;  ///< Of a model that the data must fit.
};

/// Reads the data, trains with checkpoints, and writes and prints the results.
void conduct(const Experiment& experiment, const Arguments& arguments);

}  // namespace plait::cli

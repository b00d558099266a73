#pragma once

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/frontends/data/read.h"
#include "plait/models/experiment/recipe.h"

namespace plait::cli {

/// What a recipe's options bring in from outside, and what they ask of the data.
struct RecipeInputs {
  decltype(Session::files) files;
  LabelUse label_use = LabelUse::ignored;
  std::optional<Schema> schema;  ///< The schema of a saved model, which the data must fit.
};

/// Reads the files that the options name. Those of --model are models, and its other values are signatures.
RecipeInputs read_recipe_inputs(const Recipe& recipe, const Arguments& arguments);

/// What a layer signature asks of the data. Throws if `word` is no signature: a UsageError, unless it looks like a
/// path.
LabelUse check_signature(const std::string& word);

}  // namespace plait::cli

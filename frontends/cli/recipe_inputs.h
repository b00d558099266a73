#pragma once

#include "plait/frontends/cli/arguments.h"
#include "plait/frontends/data/read.h"
#include "plait/models/recipe.h"

namespace plait::cli {

/// What a recipe's options bring in from outside, and what they ask of the data.
struct RecipeInputs {
  decltype(Session::files) files;
  LabelUse label_use = LabelUse::ignored;
  std::optional<Schema> schema;  ///< Of a saved model, which the data must fit.
};

/// Reads the files that the options name. Those of --model are models, and its other values are signatures.
RecipeInputs read_recipe_inputs(const Recipe& recipe, const Arguments& arguments);

/// Throws a UsageError unless `word` is a layer signature. Returns what that asks of the data.
LabelUse check_signature(const std::string& word);

}  // namespace plait::cli

#pragma once

#include "plait/models/experiment/recipe.h"

namespace plait {

/// A recipe that trains a signature, or a model from `Session::files`, with any optimizer. It has the options
/// of `training_recipe`, and `defaults` replaces some of their defaults.
Recipe signature_recipe(std::string name, std::string summary, DataKind data, const Choices::Values& defaults);

}  // namespace plait

#pragma once

#include "plait/models/experiment/recipe.h"

namespace plait {

/// A recipe that trains a signature, or a model from `Session::files`, with any optimizer. It has the options of
/// `training_recipe`, but chooses nothing: what is not given is as in `defaults`, or else as in `classic_settings`.
Recipe signature_recipe(std::string name, std::string summary, DataKind data, const Choices::Values& defaults);

}  // namespace plait

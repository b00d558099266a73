#pragma once

#include "plait/models/experiment/recipe.h"

namespace plait {

/// A recipe that trains a signature, or a model from `Session::files`, with any optimizer. `presets` change the
/// defaults of its options, which are those of `training_recipe`.
Recipe signature_recipe(std::string name, std::string summary, DataKind data, const Choices::Values& presets);

/// "rate", in the text form of a Rate.
Option rate_option(const std::string& preset, const std::string& help);

}  // namespace plait

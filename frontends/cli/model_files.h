#pragma once

#include <string>

#include "plait/graph/model.h"

namespace plait::cli {

/// Whether the path is named like a model, or is a folder that a run left one in.
bool names_model(const std::string& path);

/// Loads or imports such a model. The seed is for one that records none.
Model open_model(const std::string& path, const ModelOptions& options);

/// Whether training or scoring the model takes labels.
bool needs_labels(const Model& model);

/// Whether the model chooses among classes. Of an imported one, only its shapes can tell.
bool classifies(const Model& model);

/// Throws a UsageError unless `word` is a valid layer signature.
void check_signature(const std::string& word);

}  // namespace plait::cli

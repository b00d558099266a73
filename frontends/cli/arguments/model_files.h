#pragma once

#include <filesystem>
#include <string>

#include "plait/graph/model.h"

namespace plait::cli {

/// The name of the model in a run's folder.
inline constexpr const char* kModelFile = "model.plait";

/// Whether the path is named like a model, or is a folder in which a run left a model.
bool names_model(const std::string& path);

/// Loads or imports such a model. The options' seed is used only if the file records none.
Model open_model(const std::string& path, const ModelOptions& options);

/// Throws an Error that says why this path is no model.
[[noreturn]] void refuse_as_model(const std::string& path);

}  // namespace plait::cli

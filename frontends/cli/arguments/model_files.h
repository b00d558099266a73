#pragma once

#include <filesystem>
#include <string>

#include "plait/frontends/cli/arguments/data_source.h"
#include "plait/frontends/onnx/onnx.h"

namespace plait::cli {

/// The name of the model in a run's folder.
inline constexpr const char* kModelFile = "model.plait";

/// Whether the path is named like a model, or is a folder in which a run left a model.
bool names_model(const std::string& path);

/// How far its run had come if the model is a snapshot, and else empty text.
std::string progress_of(const Model& model);

/// Loads or imports such a model, and says so if it is a snapshot. The options' seed is used only if the file records
/// none.
Model open_model(const std::string& path, const ModelOptions& options, const OnnxOptions& onnx = {});

/// The sizes that the data's examples have for an ONNX input, as `OnnxOptions::sizes` asks for them.
Dims sizes_from_data(DataSource source, const Dims& declared);

/// Throws an Error that says why this path is no model.
[[noreturn]] void refuse_as_model(const std::string& path);

/// The model's file in a run's folder, or else `path` itself.
std::filesystem::path model_file(const std::filesystem::path& path);

}  // namespace plait::cli

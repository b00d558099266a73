#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plait/graph/model.h"

namespace plait {

/// Reads an ONNX model of opset 7 to 25 as an ordinary, trainable Model without a loss. Inputs and outputs keep their
/// names and layouts, so images are usually [batch, channels, height, width]. A file that computes in float64 gives a
/// float64 model, whatever the options say. One Error lists all that is not supported.
Model import_onnx(const std::filesystem::path& path, const ModelOptions& options = {});

/// Writes the metadata and the named outputs that need no labels, computed as for inference and for any batch size.
/// The file has opset 17 and the model's precision, and is replaced atomically.
void export_onnx(const Model& model, const std::filesystem::path& path);

/// The ONNX operators that `import_onnx` knows, in order of their names.
std::vector<std::string> importable_onnx_ops();

}  // namespace plait

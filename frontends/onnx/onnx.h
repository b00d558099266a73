#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "plait/graph/model.h"

namespace plait {

struct OnnxOptions {
  /// The values that become the model's outputs, in place of the file's. Nodes that they do not need are not read.
  std::vector<std::string> outputs;
  /// Gives the sizes of the array that an input will be fed. It is asked only if the file leaves a size open that plait
  /// must know, such as a width. `declared` has the file's sizes, with -1 for the open ones, and only those are taken
  /// from the answer. The answer's first size may be -1 too.
  std::function<Dims(const std::string& input, const Dims& declared)> sizes;
};

/// Reads an ONNX model of opset 7 to 25 as an ordinary, trainable Model without a loss. Inputs and outputs keep their
/// names and layouts, so images are usually [batch, channels, height, width]. A file that computes in float64 gives a
/// float64 model, whatever the options say. One Error lists all that is not supported.
Model import_onnx(const std::filesystem::path& path, const ModelOptions& options = {}, const OnnxOptions& onnx = {});

/// Writes the metadata and the named outputs that need no labels, computed as for inference and for any batch size.
/// The file has opset 17 and the model's precision, and is replaced atomically.
void export_onnx(const Model& model, const std::filesystem::path& path);

/// The ONNX operators that `import_onnx` knows, in order of their names.
std::vector<std::string> importable_onnx_ops();

}  // namespace plait

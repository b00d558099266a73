#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "plait/graph/model.h"

namespace plait::onnx_files {

/// An ONNX file as it was read, with its side files, and without protobuf.
struct Source {
  struct Input {
    std::string name;
    Type type;            ///< A first axis of no fixed size follows the batch.
    std::string problem;  ///< Why plait cannot take it, if so.
  };

  struct Initializer {
    Tensor values;
    bool may_be_weights;  ///< It holds floats and is not a scalar.
  };

  struct Node {
    std::string op;  ///< After its domain and a dot, if that is not ONNX's own.
    std::string name;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    Attributes attributes;
  };

  int64_t opset = 0;
  std::vector<Input> inputs;
  std::map<std::string, Initializer> initializers;
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
  Metadata metadata;
};

/// Its errors leave the file's name to `naming_file`.
Source read_source(const std::filesystem::path& path);

}  // namespace plait::onnx_files

#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plait/frontends/onnx/common/element_type.h"

namespace plait::onnx_files {

/// The end of a message about a dynamic size that plait cannot follow.
inline constexpr std::string_view kFixSizes =
    " (export with fixed sizes, or set them with python -m onnxruntime.tools.make_dynamic_shape_fixed)";

/// The contents of an ONNX file and its side files, in plait's own types, so that the importer needs no protobuf.
struct Source {
  struct Input {
    std::string name;
    Shape shape;  ///< An axis without a fixed size is `batch`.
    ElementType type = ElementType::float32;
    std::string problem;  ///< The reason why plait cannot take this input, or else empty.
  };

  struct Initializer {
    Tensor values;
    ElementType type;
    bool may_be_weights;
  };

  struct Subgraph;

  struct Node {
    std::string op;  ///< An op that is not ONNX's own has its domain and a dot in front.
    std::string name;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    Attributes attributes;
    ElementType value_type = ElementType::float32;  ///< The type of the node's tensor attribute, if it has one.
    std::shared_ptr<const Subgraph> body;
  };

  /// The body of a loop. Its own names end in "@" and its number, so that they differ from all others in the file.
  /// Its initializers are among the source's.
  struct Subgraph {
    std::vector<std::string> inputs;
    std::vector<Node> nodes;
    std::vector<std::string> outputs;
  };

  int64_t opset = 0;
  std::vector<Input> inputs;
  std::map<std::string, Initializer> initializers;
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
  Metadata metadata;
};

/// Calls `visit` for each node, and for the nodes of their bodies.
void for_each_node(const std::vector<Source::Node>& nodes, const std::function<void(const Source::Node&)>& visit);

/// Reads what `outputs` need, or the file's own outputs if none are listed. Its errors do not name the file, so call it
/// within `naming_file`.
Source read_source(const std::filesystem::path& path, const std::vector<std::string>& outputs);

}  // namespace plait::onnx_files

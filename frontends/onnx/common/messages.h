#pragma once

// Conversions between ONNX's protobuf messages and plait's tensors, attributes and metadata.

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>

#include "plait/frontends/onnx/common/element_type.h"

namespace plait::onnx_files {

/// The name of an element type for messages, also of one that plait does not read.
std::string onnx_type_name(int64_t number);
/// Throws for a type that plait does not read.
ElementType readable_type(int64_t number);

/// Reads the tensors of one model, from its messages or from the side files in its folder.
class TensorReader {
 public:
  explicit TensorReader(const std::filesystem::path& model_path);

  /// The result is float32, float64 or int64.
  Tensor read(const ::onnx::TensorProto& message);
  /// A list of strings becomes one string, with a space after each.
  Attributes read_attributes(const ::onnx::NodeProto& node);

 private:
  std::string read_side_file(const ::onnx::TensorProto& message, int64_t bytes);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, int64_t> bytes_read_;
};

/// Reals keep their precision, and integers are written as int64.
void write_tensor(const Tensor& tensor, ::onnx::TensorProto& message);
void write_attributes(const Attributes& attributes, ::onnx::NodeProto& node);

/// Each entry of the metadata is a property "plait.KEY", whose value is a JSON list of strings.
Metadata read_metadata(const ::onnx::ModelProto& model);
void write_metadata(const Metadata& metadata, ::onnx::ModelProto& model);

}  // namespace plait::onnx_files

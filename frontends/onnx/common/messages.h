#pragma once

// Between ONNX's messages and plait's tensors, attributes and metadata.

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <optional>

#include "plait/graph/model.h"

namespace plait::onnx_files {

/// How plait holds elements of an ONNX type, if it can. Booleans are the reals 0 and 1.
std::optional<Kind> kind_of(int64_t element_type);
std::string element_type_name(int element_type);

/// Reads the tensors of one model, from its messages or from the side files in its folder.
class TensorReader {
 public:
  explicit TensorReader(const std::filesystem::path& model_path);

  /// As float32, float64 or int64.
  Tensor read(const ::onnx::TensorProto& message);
  Attributes read_attributes(const ::onnx::NodeProto& node);

 private:
  std::string read_side_file(const ::onnx::TensorProto& message, int64_t bytes);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, int64_t> bytes_read_;
};

/// Writes reals as float32 and integers as int64.
void write_tensor(const Tensor& tensor, ::onnx::TensorProto& message);
void write_attributes(const Attributes& attributes, ::onnx::NodeProto& node);

/// Each entry is the property "plait.KEY", whose value is a JSON list of strings.
Metadata read_metadata(const ::onnx::ModelProto& model);
void write_metadata(const Metadata& metadata, ::onnx::ModelProto& model);

}  // namespace plait::onnx_files

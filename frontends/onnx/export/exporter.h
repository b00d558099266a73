#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "plait/graph/model.h"

namespace onnx {
class GraphProto;
}

namespace plait::onnx_files {

/// The ONNX value that stands for one of plait's.
struct Exported {
  Exported(std::string onnx_name, bool is_transposed = false)
      : name(std::move(onnx_name)), channels_first(is_transposed) {}

  std::string name;
  /// Whether it holds images with their channels moved to the front. They stay so until an op needs them otherwise.
  bool channels_first;
};

inline const Dims kChannelsFirst{0, 3, 1, 2};
inline const Dims kChannelsLast{0, 2, 3, 1};

/// Writes the nodes of an ONNX graph. ONNX values are known by their names.
class Exporter {
 public:
  Exporter(const Model& model, ::onnx::GraphProto& graph) : model_(model), graph_(graph) {}

  /// Writes these outputs and all that they need.
  void write(const std::vector<std::pair<std::string, Value>>& outputs);

  /// Appends a node with one output.
  std::string emit(const std::string& op, const std::vector<std::string>& inputs, const Attributes& attributes = {});
  std::string constant(const Tensor& values) { return emit("Constant", {}, {{"value", values}}); }
  std::string number(double value) { return constant(Tensor::scalar(value)); }
  std::string integers(const Dims& values) { return constant(Tensor::of({-1}, values)); }
  /// The sizes as a vector, which is computed from an input if they follow the batch.
  std::string sizes(const Shape& shape);
  std::string reshape(const std::string& x, const Shape& shape);
  std::string cast(const std::string& x, DType dtype);
  std::string to_boolean(const std::string& x);

  bool is_channels_first(const Value& value) const;
  /// A value that has been written, in plait's order of axes.
  std::string plain(const Value& value);
  /// The same as images with their channels first. One of fewer than 4 axes is taken as broadcasting would.
  std::string channels_first(const Value& value);
  /// The same with these axes. Weights that have no other reader are stored that way.
  std::string arranged(const Value& value, const Shape& shape, const Dims& order);

 private:
  void write_node(const Value& value);
  std::string write_leaf(const Value& leaf, const Tensor& values);
  Tensor values_of(const Value& leaf) const;
  /// Renames a value if the last node gives it, and returns the name that it has then.
  std::string rename_last(const std::string& old_name, const std::string& name);

  const Model& model_;
  ::onnx::GraphProto& graph_;
  std::vector<Value> inputs_;
  std::map<int, int> readers_;
  std::map<int, std::string> plain_;
  std::map<int, std::string> channels_first_;
  int64_t names_made_ = 0;
};

/// How the nodes of one of plait's ops are exported.
using ExportRule = std::function<Exported(const Value& node, Exporter& out)>;
using ExportRules = std::map<std::string, ExportRule, std::less<>>;

ExportRules elementwise_exports();
ExportRules layout_exports();
ExportRules network_exports();

}  // namespace plait::onnx_files

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plait/frontends/onnx/common/element_type.h"
#include "plait/frontends/onnx/common/tensors.h"
#include "plait/ops/scan/scan_op.h"

namespace onnx {
class GraphProto;
class ValueInfoProto;
}  // namespace onnx

namespace plait::onnx_files {

/// The ONNX value that stands for one of plait's.
struct Exported {
  Exported(std::string onnx_name, bool is_transposed = false)
      : name(std::move(onnx_name)), channels_first(is_transposed) {}

  std::string name;
  /// Whether the value holds images with their channels first. They keep that layout until an op needs the other.
  bool channels_first;
};

inline const Dims kChannelsFirst{0, 3, 1, 2};
inline const Dims kChannelsLast{0, 2, 3, 1};

void describe_value(const std::string& name, const Shape& sizes, ElementType type, ::onnx::ValueInfoProto& message);

/// Writes the nodes of an ONNX graph. ONNX values are known by their names.
class Exporter {
 public:
  Exporter(const Model& model, ::onnx::GraphProto& graph) : model_(model), scope_{.graph = &graph} {}

  /// Writes these outputs and all that they need.
  void write(const std::vector<std::pair<std::string, Value>>& outputs);

  /// Appends a node with one output, and returns the name of that output.
  std::string emit(const std::string& op, const std::vector<std::string>& inputs, const Attributes& attributes = {});
  /// Reals are written in the model's precision.
  std::string constant(const Tensor& values);
  std::string number(double value) { return constant(Tensor::scalar(value)); }
  std::string integers(const Dims& values) { return constant(Tensor::of({-1}, values)); }
  /// Writes the sizes as a vector. Those that follow the batch are computed from an input's shape.
  std::string sizes(const Shape& shape);
  std::string reshape(const std::string& x, const Shape& shape);
  std::string cast(const std::string& x, ElementType type);
  /// Casts to int64, or to the model's precision.
  std::string cast(const std::string& x, Kind kind);

  /// Writes a scan node as a Scan, with the results that are read.
  void write_scan(const Value& node);
  /// The name of what a "result" node stands for.
  std::string result_name(const Value& result) const;

  bool is_channels_first(const Value& value) const;
  /// The name of a value that has been written, with plait's order of axes.
  std::string plain(const Value& value);
  /// The name of the value as images with their channels first. Missing leading axes count as size 1.
  std::string channels_first(const Value& value);
  /// The name of the value once it is reshaped and transposed. Weights without another reader are stored that way.
  std::string arranged(const Value& value, const Shape& shape, const Dims& order);

 private:
  /// What is known about the ONNX graph that is being written: the model's, or the body of a Scan. The keys are ids.
  struct Scope {
    ::onnx::GraphProto* graph;
    /// In a body, this names the vector that holds the size of its batch.
    std::string rows;
    int64_t batch_factor = 1;  ///< A body's batch is this many times the model's.
    std::map<int, int> readers;
    std::map<int, std::string> plain;
    std::map<int, std::string> channels_first;
    /// For each node with several results, these are the names of those that are read, by their positions.
    std::map<int, std::map<size_t, std::string>> results;
    /// A copy of the graph that is being written, to which composed forms are added.
    std::optional<Graph> expanded;
  };

  /// Lists what `results` need, and counts the readers of each value.
  Values survey(const Values& results);
  void write_body(const ScanNode& scan, const Values& results, const std::vector<std::string>& captures);
  std::string append_node(const std::string& op, const std::vector<std::string>& inputs, const Attributes& attributes);
  /// Makes a name that no value of the graph has.
  std::string new_name(const std::string& stem);
  ElementType computed_type(Kind kind) const;
  /// Writes a vector that holds the first size of an input with rows.
  std::string fed_rows();
  void write_input(const Value& input);
  void write_output(const std::string& name, const Value& value);
  void write_node(const Value& value);
  /// Writes a node of a ComposedOp as the simpler ops that it stands for.
  Exported write_composed(const Value& node);
  std::string write_leaf(const Value& leaf, const Tensor& values);
  Tensor values_of(const Value& leaf) const;
  /// Renames a value if the last node gives it, and returns the name that it has then.
  std::string rename_last(const std::string& old_name, const std::string& name);

  const Model& model_;
  Scope scope_;
  /// The names of the outputs that end in a Cast, which the values before the Cast must not take.
  std::set<std::string> cast_outputs_;
  int64_t names_made_ = 0;
};

/// How the nodes of one of plait's ops are exported.
using ExportRule = std::function<Exported(const Value& node, Exporter& out)>;
/// The keys are the names under which ops are stored in model files.
using ExportRules = std::map<std::string, ExportRule, std::less<>>;

ExportRules elementwise_exports();
ExportRules layout_exports();
ExportRules network_exports();
ExportRules scan_exports();

}  // namespace plait::onnx_files

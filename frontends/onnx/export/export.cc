#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "plait/frontends/onnx/common/messages.h"
#include "plait/frontends/onnx/export/batch_norm.h"
#include "plait/frontends/onnx/export/exporter.h"
#include "plait/frontends/onnx/onnx.h"
#include "plait/graph/io/atomic_file.h"
#include "plait/graph/io/input_file.h"
#include "plait/ops/common/composed_op.h"
#include "plait/ops/layout/layout.h"

namespace plait::onnx_files {
namespace {

constexpr int64_t kExportedOpset = 17;
constexpr int64_t kExportedIrVersion = 8;

const ExportRules& export_rules() {
  static const ExportRules all = [] {
    ExportRules rules;
    for (const auto family : {elementwise_exports, layout_exports, network_exports, scan_exports})
      rules.merge(family());
    return rules;
  }();
  return all;
}

const ComposedOp* composed_op_of(const Value& node) { return dynamic_cast<const ComposedOp*>(&node.op()); }

void refuse_unknown_ops(const std::vector<Value>& values) {
  std::set<std::string> unknown;
  for (const Value& value : values) {
    if (is_leaf(value) || composed_op_of(value) != nullptr) continue;
    if (!export_rules().contains(value.op().name())) unknown.insert(value.op().name());
  }
  std::string list;
  for (const std::string& name : unknown) list += (list.empty() ? "" : ", ") + name;
  if (!list.empty()) fail("these ops cannot be written as ONNX: ", list, "; leave out the outputs that need them");
}

/// The values that a node is written from.
Values written_inputs(const Value& node) {
  const std::optional<BatchNorm> norm = batch_norm_ending_in(node);
  return norm ? norm->inputs() : node.inputs();
}

/// ONNX Runtime computes these ops only in float32.
bool lacks_float64(const std::string& op) {
  return op == "AveragePool" || op == "Conv" || op == "ConvTranspose" || op == "Erf" || op == "Softplus";
}

/// The named outputs that need no labels. Labels are an input, other than the first, of one integer for each row.
std::vector<std::pair<std::string, Value>> inference_outputs(const Graph& graph) {
  std::vector<bool> needs_labels(graph.size());
  const std::vector<Value> inputs = graph.inputs();
  for (size_t i = 1; i < inputs.size(); ++i) {
    needs_labels[inputs[i].id()] = graph.loss() && inputs[i].type() == Type{{batch}, Kind::integer};
  }
  for (int id = 0; id < graph.size(); ++id) {
    for (const int input : graph.at(id).node().inputs) needs_labels[id] = needs_labels[id] || needs_labels[input];
  }
  auto outputs = graph.outputs();
  std::erase_if(outputs, [&](const auto& output) { return needs_labels[output.second.id()]; });
  if (outputs.empty()) fail("the graph has no named output that needs no labels; mark one with Graph::output");
  return outputs;
}

}  // namespace

void describe_value(const std::string& name, const Shape& sizes, ElementType type, ::onnx::ValueInfoProto& message) {
  message.set_name(name);
  auto& tensor = *message.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(type));
  auto& shape = *tensor.mutable_shape();
  for (const Dim dim : sizes) {
    dim.batched ? shape.add_dim()->set_dim_param(text(dim)) : shape.add_dim()->set_dim_value(dim.factor);
  }
}

void Exporter::write(const std::vector<std::pair<std::string, Value>>& outputs) {
  std::vector<Value> results;
  for (const auto& [name, value] : outputs) {
    results.push_back(value);
    if (recorded_element_type(model_, name) != computed_type(value.type().kind)) cast_outputs_.insert(name);
  }
  const Values needed = survey(results);
  for (const Value& input : model_.graph().inputs()) {
    if (scope_.readers.contains(input.id())) write_input(input);
  }
  for (const Value& value : needed) {
    if (!is_leaf(value)) write_node(value);
  }
  for (const auto& [name, value] : outputs) write_output(name, value);
}

Values Exporter::survey(const Values& results) {
  Values needed = live_ancestors(results, false);
  for (const Value& result : results) ++scope_.readers[result.id()];
  for (const Value& value : std::views::reverse(needed)) {
    if (!scope_.readers.contains(value.id())) continue;
    for (const Value& input : written_inputs(value)) ++scope_.readers[input.id()];
    if (value.is(result_op())) scope_.results[value.input(0).id()][result_index(value)];
  }
  std::erase_if(needed, [&](const Value& value) { return !scope_.readers.contains(value.id()); });
  refuse_unknown_ops(needed);
  return needed;
}

ElementType Exporter::computed_type(Kind kind) const {
  return kind == Kind::integer ? ElementType::int64 : element_type_for(model_.precision());
}

void Exporter::write_input(const Value& input) {
  const ElementType type = recorded_element_type(model_, input.name());
  const Kind kind = input.type().kind;
  describe_value(input.name(), input.shape(), type, *scope_.graph->add_input());
  scope_.plain[input.id()] = type == computed_type(kind) ? input.name() : cast(input.name(), kind);
}

void Exporter::write_output(const std::string& name, const Value& value) {
  const ElementType type = recorded_element_type(model_, name);
  describe_value(name, value.shape(), type, *scope_.graph->add_output());
  if (value.is(input_op()) && value.name() == name) return;
  const std::string written = plain(value);
  if (written != name)
    rename_last(cast_outputs_.contains(name) ? cast(written, type) : emit("Identity", {written}), name);
}

Exported Exporter::write_composed(const Value& node) {
  if (!scope_.expanded) scope_.expanded = node.graph().clone();
  const Graph graph = *scope_.expanded;
  Values inputs;
  for (const Value& input : node.inputs()) {
    plain(input);
    inputs.push_back(graph.at(input.id()));
  }
  const int first_new = graph.size();
  const Values all = composed_op_of(node)->composed(inputs, node.attributes());
  // A node with one result has no "result" node to say that it is read.
  std::map<size_t, std::string>& names = scope_.results[node.id()];
  if (node.type().results.empty()) names[0];
  Values read;
  for (const auto& [index, name] : names) read.push_back(all[index]);
  for (const Value& part : ancestors(read)) {
    if (part.id() >= first_new && !is_leaf(part)) write_node(part);
  }
  for (auto& [index, name] : names) name = plain(all[index]);
  return node.type().results.empty() ? names[0] : std::string();
}

void Exporter::write_node(const Value& value) {
  const auto write = [&] {
    if (const std::optional<BatchNorm> norm = batch_norm_ending_in(value)) return export_batch_norm(*norm, *this);
    return composed_op_of(value) != nullptr ? write_composed(value)
                                            : export_rules().at(value.op().name())(value, *this);
  };
  Exported result = write();
  const auto is_result = [&](const auto& written, int id) {
    return written.contains(id) && written.at(id) == result.name;
  };
  const bool passed_on = std::ranges::any_of(
      value.node().inputs, [&](int id) { return is_result(scope_.plain, id) || is_result(scope_.channels_first, id); });
  if (!result.channels_first && !passed_on && !value.name().empty() && !cast_outputs_.contains(value.name())) {
    result.name = rename_last(result.name, value.name());
  }
  (result.channels_first ? scope_.channels_first : scope_.plain)[value.id()] = result.name;
}

std::string Exporter::rename_last(const std::string& old_name, const std::string& name) {
  if (scope_.graph->node().empty() || scope_.graph->node().rbegin()->output(0) != old_name) return old_name;
  scope_.graph->mutable_node()->rbegin()->set_output(0, name);
  return name;
}

std::string Exporter::emit(const std::string& op, const std::vector<std::string>& inputs,
                           const Attributes& attributes) {
  if (model_.precision() != DType::float64 || !lacks_float64(op)) return append_node(op, inputs, attributes);
  std::vector<std::string> narrowed;
  narrowed.reserve(inputs.size());
  for (const std::string& input : inputs) narrowed.push_back(cast(input, ElementType::float32));
  return cast(append_node(op, narrowed, attributes), ElementType::float64);
}

std::string Exporter::new_name(const std::string& stem) {
  std::string name = text(stem, '_', ++names_made_);
  while (model_.graph().find(name)) name += '_';
  return name;
}

std::string Exporter::append_node(const std::string& op, const std::vector<std::string>& inputs,
                                  const Attributes& attributes) {
  std::string name = new_name(op);
  auto& node = *scope_.graph->add_node();
  node.set_op_type(op);
  node.set_name(name);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(name);
  write_attributes(attributes, node);
  return name;
}

std::string Exporter::sizes(const Shape& shape) {
  if (!shape.batched()) return integers(shape.at(1));
  Dims per_row;
  for (const Dim dim : shape) per_row.push_back(dim.batched ? dim.factor : 0);
  const std::string rows = scope_.rows.empty() ? fed_rows() : scope_.rows;
  return emit("Add", {integers(shape.at(0)), emit("Mul", {rows, integers(per_row)})});
}

std::string Exporter::fed_rows() {
  const Values inputs = model_.graph().inputs();
  const auto has_batch = [](const Value& x) { return x.rank() > 0 && x.shape()[0] == batch; };
  const auto is_written = [&](const Value& x) { return has_batch(x) && scope_.plain.contains(x.id()); };
  auto fed = std::ranges::find_if(inputs, is_written);
  if (fed == inputs.end()) {
    fed = std::ranges::find_if(inputs, has_batch);
    if (fed == inputs.end()) fail("the outputs need the batch size, but no input has it");
    write_input(*fed);
  }
  return emit("Shape", {fed->name()}, {{"end", int64_t{1}}});
}

std::string Exporter::reshape(const std::string& x, const Shape& shape) {
  if (std::ranges::count(shape, true, &Dim::batched) > 1) {
    return emit("Reshape", {x, sizes(shape)});
  }
  Dims dims;
  for (const Dim dim : shape) dims.push_back(dim.batched ? -1 : dim.factor);
  return emit("Reshape", {x, integers(dims)});
}

std::string Exporter::cast(const std::string& x, ElementType type) {
  return append_node("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

std::string Exporter::cast(const std::string& x, Kind kind) { return cast(x, computed_type(kind)); }

std::string Exporter::constant(const Tensor& values) {
  return emit("Constant", {}, {{"value", is_real(values.dtype()) ? values.to(model_.precision()) : values}});
}

Tensor Exporter::values_of(const Value& leaf) const {
  return leaf.is(parameter_op()) ? model_[leaf] : leaf.attributes().get<Tensor>("values");
}

std::string Exporter::write_leaf(const Value& leaf, const Tensor& values) {
  // Only parameters are initializers, so that an import trains what the model did.
  if (leaf.is(constant_op()) || is_state(leaf)) return constant(values);
  auto& initializer = *scope_.graph->add_initializer();
  initializer.set_name(cast_outputs_.contains(leaf.name()) ? new_name(leaf.name()) : leaf.name());
  write_tensor(values, initializer);
  return initializer.name();
}

bool Exporter::is_channels_first(const Value& value) const { return scope_.channels_first.contains(value.id()); }

std::string Exporter::plain(const Value& value) {
  if (!scope_.plain.contains(value.id())) {
    scope_.plain[value.id()] = is_channels_first(value)
                                   ? emit("Transpose", {scope_.channels_first[value.id()]}, {{"perm", kChannelsLast}})
                                   : write_leaf(value, values_of(value));
  }
  return scope_.plain[value.id()];
}

std::string Exporter::channels_first(const Value& value) {
  if (is_channels_first(value)) return scope_.channels_first[value.id()];
  if (value.rank() == 0) return plain(value);
  Shape shape = value.shape();
  shape.insert(shape.begin(), 4 - value.rank(), 1);
  return arranged(value, shape, kChannelsFirst);
}

std::string Exporter::arranged(const Value& value, const Shape& shape, const Dims& order) {
  const bool is_unwritten_leaf = is_leaf(value) && !scope_.plain.contains(value.id());
  if (is_unwritten_leaf && !value.is(input_op()) && scope_.readers[value.id()] == 1 && !shape.batched()) {
    Graph graph;
    const Value values = graph.constant(values_of(value).reshaped(shape.at(1)));
    return write_leaf(value, compute({transpose(values, order)}, model_.precision())[0]);
  }
  return emit("Transpose", {shape == value.shape() ? plain(value) : reshape(plain(value), shape)}, {{"perm", order}});
}

}  // namespace plait::onnx_files

namespace plait {

void export_onnx(const Model& model, const std::filesystem::path& path) {
  ::onnx::ModelProto message;
  message.set_ir_version(onnx_files::kExportedIrVersion);
  message.set_producer_name("plait");
  message.add_opset_import()->set_version(onnx_files::kExportedOpset);
  message.mutable_graph()->set_name("plait");
  onnx_files::write_metadata(model.metadata(), message);
  naming_file(path, [&] {
    onnx_files::Exporter(model, *message.mutable_graph()).write(onnx_files::inference_outputs(model.graph()));
    if (message.ByteSizeLong() > std::numeric_limits<int>::max()) fail("the model exceeds the 2 GiB of an ONNX file");
  });
  replace_file(path, message.SerializeAsString());
}

}  // namespace plait

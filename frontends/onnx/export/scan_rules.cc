// A scan becomes ONNX's Scan, whose body is written by the same rules as the model.

#include <utility>

#include "plait/frontends/onnx/common/messages.h"
#include "plait/frontends/onnx/export/exporter.h"
#include "plait/graph/builtins/builtins.h"

namespace plait::onnx_files {
namespace {

/// The shape that one position has in the stack of a body's node.
Shape stacked_shape(const Value& node) {
  Shape shape = stack_type(node.type(), 1, 1).shape;
  shape.erase(shape.begin() + 1);
  return shape;
}

}  // namespace

void Exporter::write_body(const ScanNode& scan, const Values& results, const std::vector<std::string>& captures) {
  const auto describe = [&](const std::string& name, Shape shape, const Value& value, ::onnx::ValueInfoProto& message) {
    shape[0].factor *= scope_.batch_factor;
    describe_value(name, shape, computed_type(value.type().kind), message);
  };
  const size_t fed = scan.states + scan.sequences;
  for (size_t i = 0; i < scan.body.arguments().size(); ++i) {
    const Value& argument = scan.body.arguments()[i];
    std::string name = i < fed ? new_name("argument") : captures[i - fed];
    if (i < fed) {
      const Shape shape = i < scan.states ? argument.shape() : stacked_shape(argument);
      describe(name, shape, argument, *scope_.graph->add_input());
      if (shape != argument.shape()) name = reshape(name, argument.shape());
    }
    scope_.plain[argument.id()] = name;
  }
  if (scan.sequences == 0) describe_value(new_name("position"), {}, ElementType::int64, *scope_.graph->add_input());

  for (const Value& value : survey(results)) {
    if (!is_leaf(value)) write_node(value);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Shape shape = i < scan.states ? results[i].shape() : stacked_shape(results[i]);
    const std::string written = plain(results[i]);
    const std::string name = shape == results[i].shape() ? emit("Identity", {written}) : reshape(written, shape);
    describe(name, shape, results[i], *scope_.graph->add_output());
  }
}

void Exporter::write_scan(const Value& node) {
  const ScanNode scan(node.attributes());
  std::vector<std::string> inputs;
  std::vector<std::string> captures;
  for (size_t i = 0; i < node.input_count(); ++i) {
    (i < scan.states + scan.sequences ? inputs : captures).push_back(plain(node.input(i)));
  }
  // ONNX's Scan takes its length from a sequence, so it needs one.
  if (scan.sequences == 0) inputs.push_back(integers(sequence(scan.length)));

  // It also gives every last state, whether or not that is read.
  std::map<size_t, std::string> outputs = scope_.results[node.id()];
  for (size_t i = 0; i < scan.states; ++i) outputs[i];
  const Values stacked = scan.stacked_nodes();
  Values results;
  for (auto& [index, name] : outputs) {
    name = new_name("result");
    results.push_back(index < scan.states ? scan.body.results()[index] : stacked[index - scan.states]);
  }

  ::onnx::GraphProto body;
  body.set_name(new_name("cell"));
  Scope inner{.graph = &body, .rows = sizes({batch * scan.rows}), .batch_factor = scope_.batch_factor * scan.rows};
  Scope outer = std::exchange(scope_, std::move(inner));
  write_body(scan, results, captures);
  scope_ = std::move(outer);

  const size_t sequences = inputs.size() - scan.states;
  const int64_t direction = scan.reverse ? 1 : 0;
  Attributes settings{{"num_scan_inputs", static_cast<int64_t>(sequences)},
                      {"scan_input_axes", Dims(sequences, scan.sequences == 0 ? 0 : 1)},
                      {"scan_input_directions", Dims(sequences, direction)}};
  if (const size_t stacks = results.size() - scan.states; stacks > 0) {
    settings["scan_output_axes"] = Dims(stacks, 1);
    settings["scan_output_directions"] = Dims(stacks, direction);
  }
  append_node("Scan", inputs, settings);
  ::onnx::NodeProto& message = *scope_.graph->mutable_node()->rbegin();
  message.clear_output();
  for (const auto& [index, name] : outputs) message.add_output(name);
  ::onnx::AttributeProto& attribute = *message.add_attribute();
  attribute.set_name("body");
  attribute.set_type(::onnx::AttributeProto::GRAPH);
  *attribute.mutable_g() = std::move(body);
  scope_.results[node.id()] = outputs;
}

std::string Exporter::result_name(const Value& result) const {
  return scope_.results.at(result.input(0).id()).at(result_index(result));
}

ExportRules scan_exports() {
  const auto export_scan = [](const Value& node, Exporter& out) {
    out.write_scan(node);
    return std::string();
  };
  // The Identity can take the node's name, which an output of the Scan that other nodes share could not.
  const auto export_result = [](const Value& node, Exporter& out) {
    return out.emit("Identity", {out.result_name(node)});
  };
  return {{"result", export_result}, {"scan", export_scan}};
}

}  // namespace plait::onnx_files

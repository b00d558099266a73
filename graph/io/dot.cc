#include "plait/graph/io/dot.h"

#include <map>
#include <sstream>

#include "plait/graph/base/printable.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/ir/graph_data.h"

namespace plait {
namespace {

/// One line of a quoted label, in which Graphviz would act on quotes, backslashes and HTML entities.
std::string label_line(std::string_view words) {
  constexpr size_t kMaxLineBytes = 200;
  std::string line;
  for (const char letter : printable(words, kMaxLineBytes)) {
    if (letter == '"' || letter == '\\') line += '\\';
    line += letter;
    if (letter == '&') line += "amp;";
  }
  return line + "\\n";
}

std::string node_label(const Value& value) {
  std::string label = value.name().empty() ? "" : label_line(value.name());
  const std::optional<double> number = constant_number(value);
  label += label_line(number ? text(*number) : text(value.op().name(), ' ', value.shape()));
  if (is_leaf(value)) return label;
  for (const auto& [name, attribute] : value.attributes()) label += label_line(name + " = " + to_string(attribute));
  return label;
}

const char* node_colour(const Value& value) {
  if (value.is(input_op())) return "lightblue";
  if (value.is(parameter_op())) return "khaki";
  return value.is(constant_op()) ? "gray92" : "white";
}

}  // namespace

std::string to_dot(const Graph& graph) {
  std::map<int, std::string> roles;
  for (const auto& [name, value] : graph.outputs()) roles[value.id()] += label_line("output " + name);
  if (graph.loss()) roles[graph.loss().id()] += label_line("loss");

  std::ostringstream out;
  out << "digraph plait {\n  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n";
  for (const Value& value : GraphData::of(graph).nodes()) {
    const int id = value.node().id;
    const auto role = roles.find(id);
    out << "  n" << id << " [label=\"" << node_label(value);
    if (role == roles.end()) {
      out << "\", fillcolor=" << node_colour(value) << "];\n";
    } else {
      out << role->second << "\", fillcolor=palegreen];\n";
    }
    for (const int input : value.node().inputs) out << "  n" << input << " -> n" << id << ";\n";
  }
  out << "}\n";
  return out.str();
}

}  // namespace plait

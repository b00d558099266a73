#include "plait/graph/io/dot.h"

#include <map>
#include <sstream>

#include "plait/graph/builtins/builtins.h"

namespace plait {
namespace {

/// The length of the UTF-8 sequence for a printable character at the start of `bytes`, or 0 if there is none.
size_t printable_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || length > bytes.size()) return 0;
  for (const char next : bytes.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
  }
  return length;
}

/// One line of a quoted label, in which Graphviz would act on quotes, backslashes and HTML entities.
std::string label_line(std::string_view words) {
  constexpr size_t kLongestLine = 200;
  std::string line;
  while (!words.empty() && line.size() < kLongestLine) {
    const size_t length = printable_length(words);
    if (words[0] == '"' || words[0] == '\\') line += '\\';
    line += length == 0 ? "?" : words[0] == '&' ? "&amp;" : words.substr(0, length);
    words.remove_prefix(std::max<size_t>(length, 1));
  }
  return line + (words.empty() ? "\\n" : "...\\n");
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
  for (int id = 0; id < graph.size(); ++id) {
    const Value value = graph.at(id);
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

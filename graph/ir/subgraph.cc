#include "plait/graph/ir/subgraph.h"

#include <algorithm>

namespace plait {

Subgraph::Subgraph(const std::vector<Value>& values) {
  if (values.empty()) return;
  std::vector<Value> roots = values;
  for (const Value& input : values.front().graph().inputs()) roots.push_back(input);
  const std::vector<Value> all = ancestors(roots);
  std::vector<int> positions(all.back().node().id + 1);
  for (const Value& value : all) {
    const Node& node = value.node();
    positions[node.id] = static_cast<int>(nodes_.size());
    nodes_.push_back({node.op, node.inputs, node.attributes, {}, node.name, node.site});
    for (int& input : nodes_.back().inputs) input = positions[input];
  }
  for (const Value& value : values) results_.push_back(positions[value.node().id]);
}

std::vector<Value> Subgraph::build() const {
  Graph graph;
  const auto values_at = [&](const std::vector<int>& ids) {
    std::vector<Value> values;
    for (const int id : ids) values.push_back(graph.at(id));
    return values;
  };
  for (const Node& node : nodes_) {
    const Value value = graph.apply(*node.op, values_at(node.inputs), node.attributes, node.site);
    if (!node.name.empty()) graph.name(node.name, value);
  }
  return values_at(results_);
}

bool Subgraph::operator==(const Subgraph& other) const {
  // Sites count, because a kernel's error message names the line that built its node.
  return results_ == other.results_ && std::ranges::equal(nodes_, other.nodes_, [](const Node& a, const Node& b) {
           return a.op == b.op && a.inputs == b.inputs && a.name == b.name && a.site.line() == b.site.line() &&
                  a.site.file_name() == b.site.file_name() && a.attributes == b.attributes;
         });
}

}  // namespace plait

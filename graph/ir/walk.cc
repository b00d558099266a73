#include <algorithm>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/graph.h"

namespace plait {
namespace {

/// Marks what `values` are computed from, looking no further back than the nodes for which `stops` holds.
template <class Stops>
std::vector<Value> reachable(const std::vector<Value>& values, const Stops& stops) {
  if (values.empty()) return {};
  const Graph graph = values.front().graph();
  std::vector<bool> needed(graph.size());
  for (const Value& value : values) {
    if (value.graph() != graph) fail(value, " and ", values.front(), " belong to different graphs");
    needed[value.id()] = true;
  }
  std::vector<Value> found;
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    const Value& value = found.emplace_back(graph.at(id));
    if (stops(id)) continue;
    for (const int input : value.node().inputs) needed[input] = true;
  }
  std::ranges::reverse(found);
  return found;
}

Value copy_named_leaf(Graph& target, const Value& leaf) {
  const Node& node = leaf.node();
  if (Value shared = target.find(node.name)) {
    if (!shared.is(*node.op) || shared.type() != node.type) {
      fail("the ", node.op->name(), " ", leaf, " clashes with the ", shared.op().name(), " ", shared, " of the target");
    }
    return shared;
  }
  return leaf.is(input_op())
             ? target.input(node.name, node.type.shape, node.type.kind, node.site)
             : target.parameter(node.name, node.type.shape, node.initializer, decay_of(leaf), node.site);
}

}  // namespace

std::vector<Value> ancestors(const std::vector<Value>& values) {
  return reachable(values, [](int) { return false; });
}

std::vector<Value> copy_into(Graph& target, const std::vector<Value>& values,
                             const std::vector<std::pair<Value, Value>>& replacements) {
  if (values.empty()) return {};
  std::vector<Value> copies(values.front().graph().size());
  for (const auto& [original, replacement] : replacements) {
    if (original.graph() != values.front().graph()) fail(original, " is not in the graph that is being copied");
    copies[original.id()] = replacement;
  }
  for (const Value& value : reachable(values, [&](int id) { return static_cast<bool>(copies[id]); })) {
    Value& copy = copies[value.id()];
    if (copy) continue;
    if (value.is(input_op()) || value.is(parameter_op())) {
      copy = copy_named_leaf(target, value);
      continue;
    }
    std::vector<Value> inputs;
    for (const int input : value.node().inputs) inputs.push_back(copies[input]);
    copy = target.apply(value.op(), inputs, value.attributes(), value.node().site);
    if (!value.name().empty() && !target.find(value.name())) target.name(value.name(), copy);
  }
  std::vector<Value> results;
  results.reserve(values.size());
  for (const Value& value : values) results.push_back(copies[value.id()]);
  return results;
}

}  // namespace plait

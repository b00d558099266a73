// This file defines the functions of graph.h that walk over a graph.

#include <algorithm>
#include <map>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/graph.h"
#include "plait/graph/ir/graph_data.h"

namespace plait {
namespace {

/// `values` and what they are computed from, in topological order. It skips the inputs of nodes where `stops(id)`.
template <class Stops>
std::vector<Value> reachable(const std::vector<Value>& values, const Stops& stops) {
  std::vector<Value> by_id;
  for (const Value& value : values) {
    if (value.graph() != values.front().graph()) fail(value, " and ", values.front(), " belong to different graphs");
    by_id.resize(std::max<size_t>(by_id.size(), value.node().id + 1));
    by_id[value.node().id] = value;
  }
  for (int id = static_cast<int>(by_id.size()) - 1; id >= 0; --id) {
    const Value& value = by_id[id];
    if (!value || stops(id)) continue;
    for (size_t index = 0; index < value.input_count(); ++index) by_id[value.node().inputs[index]] = value.input(index);
  }
  std::erase(by_id, Value());
  return by_id;
}

Value copy_declaration(Graph& target, const Value& leaf) {
  const Node& node = leaf.node();
  const uint64_t origin = GraphData::entry_of(leaf).origin;
  if (Value shared = target.find(node.name)) {
    if (!shared.is(*node.op) || shared.type() != node.type) {
      fail("the ", node.op->name(), " ", leaf, " clashes with the ", shared.op().name(), " ", shared, " of the target");
    }
    if (leaf.is(parameter_op()) && GraphData::entry_of(shared).origin != origin) {
      fail("the target has another parameter named ", leaf,
           "; pass a replacement for it, which may be that parameter or a new one");
    }
    return shared;
  }
  if (leaf.is(input_op())) return target.input(node.name, node.type.shape, node.type.kind, node.site);
  const Value copy = is_state(leaf)
                         ? target.state(node.name, node.type.shape, node.initializer, node.site)
                         : target.parameter(node.name, node.type.shape, node.initializer, decay_of(leaf), node.site);
  GraphData::entry_of(copy).origin = origin;
  return copy;
}

/// A random node keeps its stream unless the target uses that already. Nodes that share a stream, as a dropout and its
/// gradient do, go on sharing one through `streams`, which maps old streams to new ones.
Attributes attributes_for_copy(const Graph& target, const Node& node, std::map<int64_t, int64_t>& streams) {
  Attributes attributes = node.attributes;
  if (const std::optional<int64_t> stream = GraphData::stream_of(node)) {
    const int64_t free = GraphData::of(target).uses_stream(*stream) ? target.unused_stream() : *stream;
    attributes["stream"] = streams.try_emplace(*stream, free).first->second;
  }
  return attributes;
}

/// Lists the nodes to copy: what `values` need, and the updates that go with those. `replaced` is indexed by id.
std::vector<Value> nodes_to_copy(std::vector<Value> values, const std::vector<Value>& replaced) {
  std::vector<Value> waiting = values.front().graph().updates();
  // A replaced state is updated only if its replacement is a state. A replaced result takes its updates away with it.
  std::erase_if(waiting, [&](const Value& update) {
    const Value& state = replaced[state_of(update).node().id];
    return (state && !is_state(state)) || (update.input(2) != state_of(update) && replaced[update.node().inputs[2]]);
  });
  while (true) {
    std::vector<Value> nodes = reachable(values, [&](int id) { return static_cast<bool>(replaced[id]); });
    const auto id_of = [](const Value& value) { return value.node().id; };
    const auto found = std::ranges::partition(waiting, [&](const Value& update) {
      return !std::ranges::binary_search(nodes, update.node().inputs[2], {}, id_of);
    });
    if (found.empty()) return nodes;
    values.insert(values.end(), found.begin(), found.end());
    waiting.erase(found.begin(), found.end());
  }
}

}  // namespace

std::vector<Value> ancestors(const std::vector<Value>& values) {
  return reachable(values, [](int) { return false; });
}

std::vector<Value> ancestors_with_updates(const std::vector<Value>& values) {
  return values.empty() ? values : nodes_to_copy(values, std::vector<Value>(values.front().graph().size()));
}

std::vector<Value> copy_into(Graph& target, const std::vector<Value>& values,
                             const std::vector<std::pair<Value, Value>>& replacements) {
  if (values.empty()) return {};
  std::vector<Value> copies(values.front().graph().size());
  for (const auto& [original, replacement] : replacements) {
    if (original.graph() != values.front().graph()) fail(original, " is not in the graph that is being copied");
    copies[original.node().id] = replacement;
  }
  std::map<int64_t, int64_t> streams;
  for (const Value& value : nodes_to_copy(values, copies)) {
    const Node& node = value.node();
    Value& copy = copies[node.id];
    if (copy) continue;
    if (value.is(input_op()) || value.is(parameter_op())) {
      copy = copy_declaration(target, value);
      continue;
    }
    std::vector<Value> inputs;
    for (const int input : node.inputs) inputs.push_back(copies[input]);
    copy = target.apply(value.op(), inputs, attributes_for_copy(target, node, streams), node.site);
    if (copy.is(update_op())) GraphData::entry_of(copy).make_permanent();
    if (!node.name.empty() && !target.find(node.name)) target.name(node.name, copy);
  }
  std::vector<Value> results;
  results.reserve(values.size());
  for (const Value& value : values) results.push_back(copies[value.node().id]);
  return results;
}

}  // namespace plait

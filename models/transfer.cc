#include "plait/models/transfer.h"

#include <algorithm>
#include <set>

#include "plait/graph/builtins/state.h"
#include "plait/models/compose.h"
#include "plait/models/roles.h"
#include "plait/ops/layout/gather.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// The ids of `start` and of what it is computed from, as far back as `passes` lets the walk go through nodes.
std::set<int> ids_behind(const Value& start, const std::function<bool(const Value&)>& passes) {
  std::set<int> reached;
  for (std::vector<Value> waiting{start}; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (!reached.insert(value.id()).second || !passes(value)) continue;
    if (value.is(if_training_op())) {
      waiting.push_back(chosen_branch(value, false));
    } else {
      for (const Value& input : value.inputs()) waiting.push_back(input);
    }
  }
  return reached;
}

/// What the head reads, as values of `graph`.
std::vector<Value> head_inputs(const Graph& graph, bool classifier) {
  const Value output = classifier ? logits_of(graph) : prediction_of(graph);
  std::vector<WeightedLayer> layers = weighted_layers(output);
  std::set<int> results;
  for (const WeightedLayer& layer : layers) results.insert(layer.result.id());
  const std::set<int> last = ids_behind(output, [&](const Value& value) { return !results.contains(value.id()); });
  std::vector<Value> inputs;
  for (const WeightedLayer& layer : layers) {
    if (last.contains(layer.result.id()) && std::ranges::count(inputs, layer.input) == 0) inputs.push_back(layer.input);
  }
  if (inputs.empty()) fail("the model ends in no dense or convolutional layer that could be its head");
  return inputs;
}

}  // namespace

std::vector<WeightedLayer> weighted_layers(const Value& value) {
  std::vector<WeightedLayer> layers;
  std::vector<Value> matrix_behind(value.graph().size());  // The parameter of which a value is a rearrangement.
  for (const Value& node : live_ancestors({value}, false)) {
    if (node.is(parameter_op()) && !is_state(node) && node.rank() >= 2) matrix_behind[node.id()] = node;
    if (node.input_count() == 0 || !node.type().results.empty()) continue;
    if (!node.shape().batched()) {
      matrix_behind[node.id()] = matrix_behind[node.input(0).id()];
      continue;
    }
    const bool is_elementwise = dynamic_cast<const ElementwiseOp*>(&node.op()) != nullptr;
    if (node.input_count() < 2 || is_elementwise || is_row_lookup(node) || node.shape().back().batched) continue;
    const Value& weights = matrix_behind[node.input(1).id()];
    if (weights && node.input(0).shape().has_rows()) layers.push_back({node.input(0), weights, node});
  }
  return layers;
}

Value body_of(const Model& model) {
  const Graph old = model.graph().clone();
  std::vector<Value> parts = head_inputs(old, classifies(model));
  // A convolutional head is followed by a pool, which a linear layer may as well come after.
  for (Value& part : parts) part = reshape(part.rank() == 4 ? global_mean_pool(part) : part, {batch, -1});
  const Value features = parts.size() == 1 ? parts[0] : concat(parts, 1);
  const Value input = examples_input(old);
  return trained_formula(with_graph(model, old),
                         features)(Graph().input(input.name(), input.shape(), input.type().kind));
}

std::vector<Value> body_weights(const Model& model) {
  std::vector<Value> weights;
  for (const Value& value : ancestors(head_inputs(model.graph().clone(), classifies(model)))) {
    if (value.is(parameter_op())) weights.push_back(model.graph()[value.name()]);
  }
  return weights;
}

Value with_frozen_statistics(const Value& loss, const std::vector<Value>& frozen) {
  // A norm's statistics are the values without rows from which its states' updates are computed.
  std::set<int> statistics;
  for (const Value& update : loss.graph().updates()) {
    if (std::ranges::count(frozen, state_of(update).name(), &Value::name) == 0) continue;
    statistics.merge(ids_behind(new_value_of(update), [](const Value& value) { return !value.shape().batched(); }));
  }
  Graph graph;
  std::vector<std::pair<Value, Value>> replacements;
  for (const Value& value : ancestors({loss})) {
    if (!value.is(if_training_op()) || value.shape().batched()) continue;
    if (!statistics.contains(chosen_branch(value, true).id())) continue;
    replacements.emplace_back(value, copy_into(graph, {chosen_branch(value, false)})[0]);
  }
  return replacements.empty() ? loss : copy_into(graph, {loss}, replacements)[0];
}

}  // namespace plait

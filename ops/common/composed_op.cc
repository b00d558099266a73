#include "plait/ops/common/composed_op.h"

#include "plait/graph/autodiff.h"
#include "plait/graph/builtins/builtins.h"

namespace plait {

Value ComposedOp::gradient(const Value& node, const Value& upstream, size_t index) const {
  std::vector<bool> needed(node.input_count());
  needed[index] = true;
  return gradients(node, {upstream}, needed)[index];
}

std::vector<Value> ComposedOp::gradients(const Value& node, const std::vector<Value>& upstreams,
                                         const std::vector<bool>& needed) const {
  // One input may be another, or be computed from another. Adding zero gives each a node of its own to take the
  // gradient for, and simplifying takes that away again.
  std::vector<Value> inputs = node.inputs();
  std::vector<Value> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (needed[i]) sources.push_back(inputs[i] = inputs[i] + 0.0);
  }
  const std::vector<Value> results = composed(inputs, node.attributes());
  std::vector<Value> outputs;
  std::vector<Value> arrived;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!upstreams[i]) continue;
    outputs.push_back(results[i]);
    arrived.push_back(upstreams[i]);
  }
  const std::vector<Value> found = backpropagate(outputs, arrived, sources);
  std::vector<Value> shares(inputs.size());
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (needed[i]) shares[i] = found[next++];
  }
  return shares;
}

}  // namespace plait

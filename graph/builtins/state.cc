#include "plait/graph/builtins/state.h"

#include <algorithm>
#include <ranges>

#include "plait/graph/builtins/branch_guard.h"
#include "plait/graph/builtins/builtins.h"

namespace plait {
namespace {

class IfTraining : public Op {
 public:
  IfTraining() : Op("if_training") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(2);
    const std::vector<Value>& branches = application.inputs;
    if (branches[0].type() != branches[1].type()) fail(branches[0], " and ", branches[1], " differ in shape or kind");
    return branches[0].type();
  }

  Value gradient(const Value& /*node*/, const Value& upstream, size_t index) const override {
    return index == 0 ? if_training(upstream, 0) : if_training(0, upstream);
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  // Only `Execution::plain` needs a kernel, since simplifying folds the node.
  Kernel kernel(const KernelSpec& spec) const override {
    const size_t branch = spec.training ? 0 : 1;
    return {.run = [branch, shape = spec.node.shape(), size = size_of(spec.dtype())](const Call& call) {
      std::copy_n(call.in<std::byte>(branch), shape.count(call.rows) * size, call.out<std::byte>());
    }};
  }
};

const IfTraining kIfTraining;

/// A record in the graph, so that clones and files hold updates as they do any node. Its result is the new value.
class StateUpdate : public Op {
 public:
  StateUpdate() : Op("update") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(3);
    const Value& value = application.inputs[0];
    const Value& state = application.inputs[1];
    if (!is_state(state)) fail(state, " is not a state; declare one with Graph::state");
    if (value.type() != state.type()) fail("the state ", state, " needs reals of its own shape, not ", value);
    const auto rate = application.attributes.get<double>("rate");
    if (!(rate > 0 && rate <= 1)) fail("the rate must be above 0 and at most 1, not ", rate);
    return state.type();
  }

  Value gradient(const Value& /*node*/, const Value& upstream, size_t index) const override {
    return index == 0 ? upstream : Value();
  }

  bool is_view() const override { return true; }
};

const StateUpdate kStateUpdate;

/// Marks the listed nodes of a graph, by id.
std::vector<bool> marks_for(const std::vector<Value>& nodes) {
  std::vector<bool> marks(nodes.empty() ? 0 : nodes.front().graph().size());
  for (const Value& node : nodes) marks[node.node().id] = true;
  return marks;
}

}  // namespace

const Op& if_training_op() { return kIfTraining; }
const Op& update_op() { return kStateUpdate; }

Value if_training(const Operand& a, const Operand& b) {
  if (a.is_number && b.is_number) fail(message_prefix(a.site), "if_training: at least one argument must be a Value");
  const Arg known(a.is_number ? b.value : a.value, a.site);
  const Composite composite("if_training", known);
  Graph graph = known.graph();
  const Value first = a.is_number ? graph.constant(a.number) : a.value;
  const Value second = b.is_number ? graph.constant(b.number) : b.value;
  if (!second) composite.fail("an argument is an empty Value");
  const std::optional<Shape> shape = broadcast(first.shape(), second.shape());
  if (!shape) composite.fail(first, " and ", second, " do not broadcast: from the last axis, sizes must be equal or 1");
  return graph.apply(kIfTraining, {broadcast_to(first, *shape), broadcast_to(second, *shape)});
}

std::vector<Value> live_ancestors(const std::vector<Value>& values, bool training) {
  std::vector<Value> nodes = ancestors(values);
  std::vector<bool> live = marks_for(values);
  for (const Value& node : std::views::reverse(nodes)) {
    if (!live[node.node().id]) continue;
    if (node.is(kIfTraining)) {
      live[chosen_branch(node, training).node().id] = true;
    } else {
      for (const int input : node.node().inputs) live[input] = true;
    }
  }
  std::erase_if(nodes, [&](const Value& node) { return !live[node.node().id]; });
  return nodes;
}

bool is_state(const Value& value) { return value.is(parameter_op()) && value.attributes().flag("state"); }

std::vector<Value> updates_in_training(const Value& loss) {
  std::vector<Value> updates = loss.graph().updates();
  if (updates.empty()) return updates;
  const std::vector<bool> computed = marks_for(live_ancestors({loss}, true));
  std::erase_if(updates, [&](const Value& update) {
    return update.input(2) != state_of(update) && !computed[update.node().inputs[2]];
  });
  return updates;
}

BranchGuard::BranchGuard(const std::vector<Value>& outputs)
    : in_training_(marks_for(live_ancestors(outputs, true))),
      in_inference_(marks_for(live_ancestors(outputs, false))) {}

Value BranchGuard::operator()(const Value& node, Value gradient) const {
  if (!in_training_[node.node().id]) gradient = if_training(0, gradient);
  return in_inference_[node.node().id] ? gradient : if_training(gradient, 0);
}

}  // namespace plait

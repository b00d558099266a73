#include "plait/optim/loss/loss_graph.h"

#include <algorithm>

#include "plait/graph/autodiff.h"
#include "plait/graph/builtins/builtins.h"

namespace plait::optim {
namespace {

std::vector<Value> leaves_of(const Value& loss, const Op& op, bool states = false) {
  std::vector<Value> values = live_ancestors({loss}, true);
  std::erase_if(values, [&](const Value& value) { return !value.is(op) || is_state(value) != states; });
  return values;
}

}  // namespace

Value loss_of(const Model& model, const Value& wanted) {
  Value loss = wanted ? wanted : model.graph().loss();
  if (!loss) fail("the graph has no loss: mark one with Graph::loss, or give one in the options");
  return loss;
}

std::vector<Value> parameters_of(const Value& loss) { return leaves_of(loss, parameter_op()); }

std::vector<Value> states_of(const Value& loss) { return leaves_of(loss, parameter_op(), true); }

std::vector<Value> inputs_of(const Value& loss) { return leaves_of(loss, input_op()); }

std::vector<Value> batch_statistics(const Value& loss) {
  std::vector<Value> statistics;
  std::vector<bool> reads_rows(loss.graph().size());
  for (const Value& value : live_ancestors({loss}, true)) {
    if (!value.shape().batched() &&
        std::ranges::none_of(value.node().inputs, [&](int input) { return reads_rows[input]; })) {
      continue;
    }
    reads_rows[value.node().id] = true;
    if (value.is(if_training_op()) && is_state(chosen_branch(value, false))) statistics.push_back(value);
  }
  return statistics;
}

Value in_own_graph(const Value& value) { return value.graph().clone().at(value.node().id); }

std::vector<Value> with_gradients(const Value& loss, const std::vector<Value>& parameters,
                                  const std::vector<Value>& lookups) {
  if (loss.type() != Type{}) fail(message_prefix(loss.node().site), "a loss must be a real scalar, not ", loss);
  const Value own = in_own_graph(loss);
  std::vector<Value> targets;
  targets.reserve(lookups.size() + parameters.size());
  for (const Value& lookup : lookups) targets.push_back(own.graph().at(lookup.node().id));
  for (const Value& parameter : parameters) targets.push_back(own.graph()[parameter.name()]);
  const std::vector<Value> gradients = grad(Arg(own, loss.node().site), targets);
  std::vector<Value> values{own};
  for (size_t i = 0; i < targets.size(); ++i) {
    if (i < lookups.size()) values.push_back(targets[i].input(1));
    values.push_back(gradients[i]);
  }
  return values;
}

Program gradient_program(const Model& model, const Value& loss, const std::vector<Value>& parameters,
                         const std::vector<Value>& updates, const std::vector<Value>& lookups) {
  const std::vector<Value> outputs = with_gradients(loss, parameters, lookups);
  ProgramOptions options{.training = true, .streamed = parameters.size()};
  for (const Value& update : updates) options.updates.push_back(outputs[0].graph().at(update.id()));
  return {model, outputs, options};
}

}  // namespace plait::optim

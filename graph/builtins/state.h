#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// Gives `a` in a training program and `b` in any other, broadcast against each other. A program computes only the one
/// that it needs, and so do gradients.
Value if_training(const Operand& a, const Operand& b);

/// Lists the ancestors that a program computes, in topological order: it follows one input of each `if_training`.
std::vector<Value> live_ancestors(const std::vector<Value>& values, bool training);

/// Whether the value was declared by `Graph::state`. Its op is that of a parameter, with the flag "state".
bool is_state(const Value& value);

/// The updates that a training step on `loss` commits: all but those `with` a value that it does not need.
std::vector<Value> updates_in_training(const Value& loss);

const Op& if_training_op();
const Op&
update_op();  ///< Attribute: "rate". The inputs are the new value, the state, and the value that it goes with.

/// The input of an `if_training` node that a program computes.
inline Value chosen_branch(const Value& node, bool training) { return node.input(training ? 0 : 1); }
/// The parts of an update node.
inline Value new_value_of(const Value& update) { return update.input(0); }
inline Value state_of(const Value& update) { return update.input(1); }

}  // namespace plait

#pragma once

#include "plait/graph/program.h"

namespace plait::optim {

/// Returns `wanted`, or if that is null, the loss that the model's graph marks.
Value loss_of(const Model& model, const Value& wanted);

/// The parameters that `loss` depends on.
std::vector<Value> parameters_of(const Value& loss);

/// The inputs that `loss` depends on.
std::vector<Value> inputs_of(const Value& loss);

/// The same value in a copy of its graph, to which nodes can be added.
Value in_own_graph(const Value& value);

/// Returns `loss`, then its gradients for the parameters of these names, all in a copy of its graph.
std::vector<Value> with_gradients(const Value& loss, const std::vector<Value>& parameters);

/// A training program that returns the loss and streams those gradients.
Program gradient_program(const Model& model, const Value& loss, const std::vector<Value>& parameters);

}  // namespace plait::optim

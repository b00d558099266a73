#pragma once

#include "plait/graph/program.h"

namespace plait::optim {

/// Returns `wanted`, or if that is null, the loss that the model's graph marks.
Value loss_of(const Model& model, const Value& wanted);

// These list the parameters, the states and the inputs that `loss` depends on in training.

std::vector<Value> parameters_of(const Value& loss);
std::vector<Value> states_of(const Value& loss);
std::vector<Value> inputs_of(const Value& loss);

/// The `if_training` nodes of `loss` in which a state stands in for a statistic of the batch, as in batch norm.
std::vector<Value> batch_statistics(const Value& loss);

/// The same value in a copy of its graph, to which nodes can be added.
Value in_own_graph(const Value& value);

/// Returns `loss`, then its gradients for the parameters of these names, all in a copy of its graph. For each of
/// the gathers in `lookups`, its indices and its own gradient come before those.
std::vector<Value> with_gradients(const Value& loss, const std::vector<Value>& parameters,
                                  const std::vector<Value>& lookups = {});

/// A training program that computes those values and these updates, and streams the parameters' gradients.
Program gradient_program(const Model& model, const Value& loss, const std::vector<Value>& parameters,
                         const std::vector<Value>& updates, const std::vector<Value>& lookups = {});

}  // namespace plait::optim

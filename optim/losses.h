#pragma once

#include <span>

#include "plait/graph/program.h"

namespace plait::optim {

// What training and checking need to know about a loss.

/// `wanted`, or else the loss that the model's graph marks.
Value loss_of(const Model& model, const Value& wanted);

/// The parameters that `loss` depends on.
std::vector<Value> parameters_of(const Value& loss);

/// The same value in a copy of its graph, to which nodes can be added.
Value in_own_graph(const Value& value);

/// `loss`, then its gradients for the parameters of these names, all in a copy of its graph.
std::vector<Value> with_gradients(const Value& loss, const std::vector<Value>& parameters);

/// A training program that returns the loss and streams those gradients.
Program gradient_program(const Model& model, const Value& loss, const std::vector<Value>& parameters);

/// The rows that the feeds give to `loss`; 0 if it needs none.
int64_t count_rows(const Value& loss, const Feeds& feeds);

/// The feeds with their `rows` rows dealt out among the execution's workers, unless some are spread already.
Feeds spread_feeds(const Graph& graph, Feeds feeds, int64_t rows, const Execution& execution);

/// Copies of the listed rows, out of `all_rows`. Feeds that have no rows are passed on whole.
Feeds take_rows(const Graph& graph, const Feeds& feeds, int64_t all_rows, std::span<const int64_t> rows);

}  // namespace plait::optim

#pragma once

#include "plait/graph/model.h"

namespace plait {

// A model's *head* is its last dense or convolutional layer, or all of them if it adds up several. Its *body* is what
// comes before.

/// A dense or convolutional layer, as it is found in any graph.
struct WeightedLayer {
  Value input;
  Value weights;  ///< The parameter, which the layer may read transposed or reshaped.
  Value result;

  /// How many inputs each unit has.
  int64_t fan_in() const { return weights.shape().count() / result.shape().fixed(-1); }
};

/// The layers from which inference computes `value`, in topological order.
std::vector<WeightedLayer> weighted_layers(const Value& value);

/// Starts a new graph that holds the body of a classifier or a regression, and returns its features as flat rows. The
/// input and the parameters keep their names, and a Model of the new graph starts with the weights of `model`.
Value body_of(const Model& model);

/// The parameters and states of the body.
std::vector<Value> body_weights(const Model& model);

/// Builds `loss` again so that each batch norm whose states are among `frozen` uses those in training too, in place of
/// the batch's statistics.
Value with_frozen_statistics(const Value& loss, const std::vector<Value>& frozen);

}  // namespace plait

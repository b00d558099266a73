#pragma once

#include <functional>

#include "plait/graph/model.h"

namespace plait {

/// A function of examples that can be written into any graph, such as some preprocessing or a trained encoder.
using Formula = std::function<Value(const Value& x)>;

/// The input that takes the examples. Among the inputs that the first output reads, it is the first real one, or the
/// first one if all take integers.
Value examples_input(const Graph& graph);

/// Starts a new graph, and returns its input "x", for examples of these sizes or like the rows of `examples`.
Value input_of(const Dims& example);
Value input_like(const Tensor& examples);
/// Adds the input "labels" to the graph of `x`.
Value labels_for(const Value& x);

/// The formula that applies `first` and then `second`.
Formula chain(const Formula& first, const Formula& second);

/// Applies the formula to each of the rows.
Tensor evaluate(const Formula& formula, const Tensor& rows, const ModelOptions& options = {});

/// What the model computes as `value` from its examples. The formula's parameters start at the weights that the model
/// has when the formula is applied. One whose name is taken in the new graph gets a suffix: "w" becomes "w.2".
Formula trained_formula(const Model& model, const Value& value);

/// A model that takes examples like the rows of `raw`, and gives `first` of them to a copy of `model`. So a model can
/// be trained on features that were computed once, and still be saved whole. The model's values keep their names, and a
/// value of `first` with the same name gets a suffix such as ".2".
Model prepend(const Formula& first, const Tensor& raw, const Model& model);

/// Copies the weights of each parameter and state that both models have under one name.
void copy_shared_weights(const Model& from, const Model& to);

/// Makes a model of `graph` with the weights and the metadata of `model`. The graph is that model's, or extends it.
Model with_graph(const Model& model, const Graph& graph);

}  // namespace plait

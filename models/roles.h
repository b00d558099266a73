#pragma once

#include "plait/models/autoencoder.h"
#include "plait/models/dataset.h"
#include "plait/models/supervised.h"

namespace plait {

// Training, scoring and prediction use a model through the roles of its values. Its first real input takes the
// examples, and its other input, if any, takes their labels or targets. Its outputs are
//   "logits" and "probabilities" for a classifier,
//   "prediction" for a regression,
//   "codes" for a model that needs no labels, with "reconstruction" and each row's squared "error" if it has them.

/// These mark a graph's outputs and its loss, and return the graph.
Graph mark_classifier(const Classifier& classifier);
Graph mark_regression(const Value& prediction, const Value& loss);
/// `x` is what it reconstructs. The loss may be null.
Graph mark_autoencoder(const Autoencoder& autoencoder, const Value& x);

/// Whether the graph's loss, or the one that `with_loss` would give it, reads labels or targets.
bool needs_labels(const Graph& graph);

/// Whether the model gives classes: it has "probabilities" or takes labels; or it has no loss, and its first output
/// comes from a softmax or is a row of scores unlike its input.
bool classifies(const Graph& graph);

/// The value "logits"; else what the loss takes the cross-entropy of; else the first output, less a last softmax.
Value logits_of(const Graph& graph);
/// The value "prediction", or else the first output, with flat rows.
Value prediction_of(const Graph& graph);

/// The feeds that give these examples to a graph. Class labels become one-hot rows for an input of reals.
Feeds feeds_for(const Graph& graph, const Examples& examples);

/// A copy of `model`. If it has no loss, it gets the squared "error" if it has that, or else squared error against so
/// many `targets`, or if they are 0, cross-entropy on its logits.
Model with_loss(const Model& model, int64_t targets = 0);

/// A copy of `model` that has the outputs "logits" and "probabilities", [batch, classes].
Model as_classifier(const Model& model);

}  // namespace plait

#pragma once

#include "plait/models/autoencoder.h"
#include "plait/models/dataset.h"
#include "plait/models/supervised.h"

namespace plait {

// Training, scoring and prediction use a model through the roles of its values. One input takes the
// examples (see `examples_input`), and its other input, if any, takes their labels or targets. Its outputs are
//   "logits" and "probabilities" for a classifier,
//   "prediction" for a regression,
//   "codes" for a model that needs no labels, with "reconstruction" and each row's squared "error" if it has them.

/// These mark a graph's outputs and its loss, and return the graph.
Graph mark_classifier(const Classifier& classifier);
Graph mark_regression(const Value& prediction, const Value& loss);
/// `x` is the value that the autoencoder reconstructs. The autoencoder's loss may be null.
Graph mark_autoencoder(const Autoencoder& autoencoder, const Value& x);

/// Whether the graph's loss, or the one that `with_loss` would give it, reads labels or targets.
bool needs_labels(const Graph& graph);

/// Whether the model gives classes. The task that its schema records decides; only a model without one is judged by
/// its graph.
bool classifies(const Model& model);
/// Whether a graph gives classes: it has "probabilities", or its loss takes integer labels. A graph with no loss and
/// no named role classifies if its first output comes from a softmax, or is a row of scores unlike its input.
bool classifies(const Graph& graph);

/// Whether the graph's loss has a term that depends on the weights but on no data, and that no output uses.
bool has_weight_penalty(const Graph& graph);

/// Returns the value "logits" if there is one, else the value of which the loss takes the cross-entropy, else the first
/// output. A last softmax is left out.
Value logits_of(const Graph& graph);
/// Returns the value "prediction" if there is one, and else the first output, with flat rows.
Value prediction_of(const Graph& graph);

/// The feeds that give these examples to a graph. Class labels become one-hot rows for an input of reals.
Feeds feeds_for(const Graph& graph, const Examples& examples);

/// A copy of `model` that has a loss. If the model has none, an autoencoder gets its squared "error". Another model
/// gets squared error against so many `targets`, or cross-entropy on its logits if `targets` is 0.
Model with_loss(const Model& model, int64_t targets = 0);

/// A copy of `model` that has the outputs "logits" and "probabilities", both [batch, classes].
Model as_classifier(const Model& model);

}  // namespace plait

#pragma once

#include <optional>

#include "plait/models/dataset.h"

namespace plait {

// A model is used through the names in its graph. Its first real input takes the examples, and its other input, if
// any, takes their labels or targets. Its outputs are
//   "logits" and "probabilities" for a classifier,
//   "prediction" for a regression,
//   "codes" and perhaps "reconstruction" for a model that needs no labels.

/// The feeds that give these examples to a model's graph.
Feeds feeds_for(const Graph& graph, const Examples& examples);

/// `model` with the outputs "logits" and "probabilities", and with cross-entropy as its loss if it has none. The
/// logits are its first output, or the input of that if it is a softmax. The weights are copied.
Model as_classifier(const Model& model);

struct Score {
  int64_t rows = 0;
  /// The mean over the rows of cross-entropy or of ‖error‖²/2, without any penalty. A model that neither classifies,
  /// predicts nor reconstructs gives its own loss.
  double loss = 0;
  std::optional<double> accuracy;      ///< Of a classifier, from 0 to 1.
  std::optional<double> rmse;          ///< Of a prediction or a reconstruction, over all its elements.
  std::vector<double> class_accuracy;  ///< NaN for a class that has no rows.
  Tensor confusion;                    ///< int64 [true class, predicted class].
};

/// Scores every row, `batch_rows` at a time, or all at once if that is 0. A model that meets class labels is taken
/// `as_classifier`, unless it has "codes" and no "logits".
Score score(const Model& model, const Examples& examples, int64_t batch_rows = 0);

}  // namespace plait

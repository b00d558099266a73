#pragma once

#include <optional>

#include "plait/models/roles.h"

namespace plait {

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

/// Scores every row, `batch_rows` at a time, or all at once if that is 0.
Score score(const Model& model, const Examples& examples, int64_t batch_rows = 0);

}  // namespace plait

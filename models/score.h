#pragma once

#include <optional>

#include "plait/models/roles.h"

namespace plait {

/// A confusion matrix grows as the square of the number of classes, so a score has none for more classes than this.
inline constexpr int64_t kMaxConfusionClasses = 1000;

struct Score {
  int64_t rows = 0;
  /// The mean over the rows of cross-entropy or of ‖error‖²/2, without any penalty. A model that neither classifies,
  /// predicts nor reconstructs gives its own loss.
  double loss = 0;
  std::optional<double> accuracy;      ///< A classifier's accuracy, from 0 to 1.
  std::optional<double> rmse;          ///< The root mean squared error of a prediction or a reconstruction.
  std::vector<int64_t> class_rows;     ///< The number of rows of each class.
  std::vector<double> class_accuracy;  ///< The accuracy on each class. It is NaN for a class that has no rows.
  Tensor confusion;                    ///< int64 [true class, predicted class], up to kMaxConfusionClasses.
};

/// Scores every row, `batch_rows` at a time. With 0, the batches are as large as a fixed amount of memory allows.
Score score(const Model& model, const Examples& examples, int64_t batch_rows = 0);

}  // namespace plait

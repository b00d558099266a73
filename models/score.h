#pragma once

#include <optional>

#include "plait/models/roles.h"

namespace plait {

/// A confusion matrix grows as the square of the number of classes, so a score has none for more classes than this.
inline constexpr int64_t kMaxConfusionClasses = 1000;

/// A row that a model got wrong.
struct Mistake {
  int64_t row = 0;
  double error = 0;    ///< The cross-entropy, or the absolute error.
  double truth = 0;    ///< A class's position, or an amount.
  double answer = 0;   ///< The same.
  int64_t target = 0;  ///< Which of a regression's targets has the row's largest error.
};

struct Score {
  int64_t rows = 0;
  /// The mean over the rows of cross-entropy or of ‖error‖²/2, without any penalty. A model that neither classifies,
  /// predicts nor reconstructs gives its own loss.
  double loss = 0;
  std::optional<double> accuracy;      ///< A classifier's accuracy, from 0 to 1.
  std::optional<double> rmse;          ///< The root mean squared error of a prediction or a reconstruction.
  std::vector<int64_t> class_rows;     ///< The number of rows of each class.
  std::vector<double> class_accuracy;  ///< The accuracy, or recall, on each class. It is NaN for one without rows.
  Tensor confusion;                    ///< int64 [true class, predicted class], up to kMaxConfusionClasses.

  /// These are NaN for a class that is neither a label nor an answer. One that is never the answer has precision 0.
  std::vector<double> class_precision;
  std::vector<double> class_f1;
  /// The plain means over the other classes, in which a class without rows has a recall of 0.
  std::optional<double> precision;
  std::optional<double> recall;
  std::optional<double> f1;
  /// The area under the ROC curve, for two classes that both have rows. A tie counts as half right.
  std::optional<double> auc;

  std::optional<double> mae;  ///< A regression's mean absolute error.
  std::optional<double> r2;   ///< The share of the variance that it explains, as a mean over its targets.

  std::vector<Mistake> mistakes;  ///< The dozen worst, starting with the very worst.
};

/// Scores every row, `batch_rows` at a time. With 0, the batches are as large as a fixed amount of memory allows.
Score score(const Model& model, const Examples& examples, int64_t batch_rows = 0);

/// Scores the constant answer `schema.baseline` on rows with these labels, or else the constant that suits those very
/// labels best. A classifier's baseline has no loss and no confusion matrix.
Score baseline_score(const Schema& schema, const Tensor& labels);

/// Whether the accuracy is above the baseline's, or the RMSE below it by more than rounding.
bool beats(const Score& score, const Score& baseline);

}  // namespace plait

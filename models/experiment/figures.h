#pragma once

#include "plait/models/experiment/recipe.h"
#include "plait/models/score.h"

namespace plait {

// These turn a score into metrics. A `prefix` is empty, or names a part, as "test_" does.

/// The name of a metric's baseline: "baseline_accuracy" for "test_accuracy" or "accuracy", and "baseline_train_rmse"
/// for "train_rmse".
std::string baseline_name(std::string_view metric);

/// The score that always guessing gets on these rows, or nothing if `scored` is not of a model that predicts labels.
std::optional<Score> baseline_for(const Score& scored, const Schema& schema, const Examples& rows,
                                  const Execution& execution);

/// The accuracy or the RMSE, if there is one, and then its baseline.
std::vector<Metric> main_figures(const std::string& prefix, const Score& scored, const std::optional<Score>& baseline);
/// The AUC, F1, precision and recall, or the MAE and R², each followed by its baseline. There are none if a
/// class is neither a label nor an answer, since the means would hide it.
std::vector<Metric> other_figures(const std::string& prefix, const Score& scored, const std::optional<Score>& baseline);

/// Names the classes that no row of the `part` has. It is empty if there are none.
std::string note_on_absent_classes(const std::string& part, const Score& scored,
                                   const std::vector<std::string>& classes);

/// "precision[cat]", "recall[cat]" and "f1[cat]" for each class that is a label or an answer.
std::vector<Metric> class_figures(const std::string& prefix, const Score& scored,
                                  const std::vector<std::string>& classes);

/// The metric that is 1 if a model `beats` its baseline, and else 0.
inline constexpr const char* kBeatsBaseline = "beats_baseline";

}  // namespace plait

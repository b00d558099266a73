#pragma once

#include <any>

#include "plait/models/experiment/recipe.h"
#include "plait/models/experiment/split.h"
#include "plait/optim/methods.h"
#include "plait/optim/summary.h"

namespace plait {

class PhaseStore;
struct PhaseRecord;

struct FitOptions {
  Value loss;                  ///< The default is the loss that the model's graph marks.
  std::vector<Value> trained;  ///< The default is every parameter that the loss depends on.
  std::vector<Value> frozen;   ///< These parameters are left out of those.
  std::optional<int64_t> max_steps;
  /// If this is set, the phase keeps the weights that do best on the validation rows: see `EarlyStopping`.
  std::optional<int64_t> patience;
  Value validation_loss;    ///< The default is the loss that the model's graph marks.
  int64_t score_every = 1;  ///< The phase scores and reports only every so many epochs.
};

/// Everything that a recipe works with: its options, its data, its phases and its results. Each trial of a sweep has a
/// context of its own.
///
/// A phase is one named piece of work, such as whitening the data or training an autoencoder. Its key is its name and
/// the values of the swept options, except those that are declared `unused_by` it. A phase whose key has already run,
/// in another trial or before the run was resumed, is not run again.
class Context : public Choices {
 public:
  /// `swept` has the options that differ between the trials that share `store`.
  Context(Choices choices, Options swept, const Dataset& data, const Session& session, PhaseStore& store);

  const Session& session() const { return session_; }
  bool in_sweep() const { return !swept_.empty(); }
  /// The session's seed and execution, and the precision that keeps the digits of the data.
  ModelOptions model_options() const;
  /// All the rows of a tensor that may be spread among ranks.
  Tensor gathered(const Tensor& tensor) const { return plait::gathered(tensor, session_.execution); }
  Random random(std::string_view purpose) const { return Random(session_.seed).fork(purpose); }

  /// The data, with no more training rows than the option "examples" allows.
  Dataset data();
  /// Splits `data` into training and test rows, and in a sweep also validation rows.
  Split raw_split(const Dataset& data);
  /// Splits `data` likewise, and brings the examples to a scale that a new model learns from: see `standardizer_for`.
  /// `scale_as` replaces the data's own form in that choice.
  Split split(const Dataset& data, std::optional<Form> scale_as = std::nullopt);
  Split split() { return split(data()); }
  /// Learns a table's encoding from the training rows of `raw`, and prepares every part with it.
  Split encode(const Split& raw, const EncodingOptions& options = {});
  /// Does that scaling to rows that are split already.
  Split standardized(const Split& raw, std::optional<Form> scale_as = std::nullopt);
  /// Uses all rows for training, except for the validation rows of a sweep.
  Split split_without_test(Dataset data);
  /// Applies `transform` to every part of `data`, as a phase.
  Split prepare(const std::string& phase, const Split& data, const Formula& transform);

  /// Trains `model` in place, as a phase. Throws Interrupted or TrainingDiverged.
  Summary fit(const std::string& phase, const Model& model, const Split& data, const Method& method,
              const FitOptions& options = {});

  /// Deals the training rows of `raw` into `folds` parts, and scores on each the model that `train` makes of the
  /// others. `train` gets a context of its own, whose notes and reports are dropped. A sweep compares the scores' mean.
  void cross_validate(const Split& raw, int64_t folds, const std::function<Model(Context&, const Split&)>& train);

  /// Makes later snapshots hold this trained model of `data`, and not the half-trained model of a running phase.
  void stand_in(const Model& model, const Split& data);

  /// Runs `compute` as a phase that trains nothing, and shares its result between the trials of a sweep.
  template <class Compute>
  auto once(const std::string& phase, const Compute& compute) {
    if (swept_.empty()) return compute();
    std::any& cached = cached_result(phase);
    if (!cached.has_value()) cached = compute();
    expect_no_unused_option_read(phase);
    return std::any_cast<decltype(compute())>(cached);
  }

  /// Puts off `work`, which computes scores or pictures, until the recipe has returned its model and the session has
  /// saved it. `work` must therefore hold copies of what it uses. A sweep runs the reports of its best trial only.
  void report(std::function<void()> work);
  /// Gives the score by which a sweep compares this trial with the others. Its name starts with "validation_".
  void set_validation_score(Metric score) { validation_score_ = std::move(score); }

  void metric(std::string name, decltype(Metric::value) value) {
    metrics_.push_back({std::move(name), std::move(value)});
  }
  void picture(Picture picture) { pictures_.push_back(std::move(picture)); }
  void detail(Metric metric) { details_.push_back(std::move(metric)); }
  void listing(Listing listing) { listings_.push_back(std::move(listing)); }
  void note(std::string sentence) { notes_.push_back(std::move(sentence)); }

  // `run` calls these after the recipe has returned.

  /// The score that was set, or else the first metric whose name starts with "validation_". Throws if there is none.
  Metric validation_score() const;
  /// Runs the reports, and collects their results with the phases' totals and learning curves.
  Result result(const Recipe& recipe, Model model);

 private:
  std::string key_of(const std::string& phase) const;
  void expect_no_unused_option_read(const std::string& phase) const;
  std::any& cached_result(const std::string& phase);
  Split with_validation(const Dataset& data);
  void record_phase(const std::string& phase, const PhaseRecord& record, const std::string& unit, int64_t score_every);
  /// Turns a copy of the context, with its running phase recorded, into the results so far.
  Result snapshot(const Model& model, const Split& data, const std::string& progress) &&;
  Result collected(Model model) const;

  Options swept_;
  const Dataset& data_;
  const Session& session_;
  PhaseStore& store_;
  std::string fold_;  ///< What starts the names of the phases in one fold of a cross-validation.

  std::vector<std::function<void()>> reports_;
  bool reporting_ = false;
  std::optional<Metric> validation_score_;
  std::vector<Metric> fold_metrics_;  ///< The results of a cross-validation, starting with the mean score.
  std::optional<Metric> best_check_;  ///< Where the last phase that stopped early had its best weights.
  std::vector<Metric> metrics_;
  std::vector<Metric> details_;
  std::vector<Listing> listings_;
  std::vector<Picture> pictures_;
  std::vector<Picture> curves_;
  std::vector<std::string> notes_;
  std::vector<Metric> phase_losses_;
  Summary total_;
};

}  // namespace plait

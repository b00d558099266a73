#pragma once

#include <any>
#include <optional>

#include "plait/models/experiment/loss_curve.h"
#include "plait/models/experiment/recipe.h"
#include "plait/optim/summary.h"

namespace plait {

/// What a phase's optimization has done so far.
struct PhaseRecord {
  std::vector<double> losses;             ///< The loss after each iteration, or each epoch.
  std::vector<double> scores;             ///< The score after each `FitOptions::score_every` epochs.
  std::vector<double> validation_losses;  ///< The loss at each check of early stopping.
  std::string score_name;
  Summary summary;
  LossCurve curve;
};

/// Whether a checkpoint is from before `training_recipe` chose its own settings.
bool has_fixed_defaults(const Archive& checkpoint);

/// The phases of a run, by key. The store outlives the trials of a sweep and, through checkpoints, the process.
class PhaseStore {
 public:
  /// Throws if the session resumes from a checkpoint of another recipe, seed, data or setting.
  PhaseStore(const Recipe& recipe, const Dataset& data, const Settings& settings, const Session& session);

  /// The steps of all phases in the checkpoint that the run started from.
  std::optional<int64_t> resumed_at_step() const { return resumed_at_step_; }

  /// Whether the run began under the first release. Its weights are then for arrays and images that were left unscaled.
  bool standardizes_only_tables() const;

  /// Records the values of the options that were read before a phase, and refuses a checkpoint that has other values.
  /// The constructor cannot compare them all, because some defaults depend on the data.
  void enter(const std::string& key, const Choices::Values& read);

  /// If the phase has finished before, copies its weights into `model` and returns its record.
  std::optional<PhaseRecord> restore_finished(const std::string& key, const Model& model) const;
  /// If the checkpoint was saved during this phase, fills in `record` and returns the optimizer's state.
  std::optional<Archive> restore_running(const std::string& key, PhaseRecord& record) const;

  void finish(const std::string& key, const Model& model, const PhaseRecord& record);

  /// These hand a checkpoint to the session.
  void save_running(const std::string& key, const PhaseRecord& record, const Archive& optimizer) const;
  void save_finished() const;

  /// A model of raw examples that has been trained to its end. Snapshots hold it in place of a half-trained one.
  const std::optional<Model>& stand_in() const { return stand_in_; }
  void set_stand_in(const Model& model) { stand_in_ = model; }

  /// A result that is cheaper to compute again after a resumption than to save. The store keeps one for each name.
  struct CachedResult {
    std::string key;
    std::any value;
  };
  CachedResult& cached_result(const std::string& name) { return cache_[name]; }

 private:
  const Session& session_;
  Archive finished_;
  std::optional<int64_t> resumed_at_step_;
  std::map<std::string, CachedResult> cache_;
  std::optional<Model> stand_in_;
};

}  // namespace plait

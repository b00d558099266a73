#pragma once

#include <any>
#include <optional>

#include "plait/models/experiment/recipe.h"

namespace plait {

/// What a stage's optimization has done so far.
struct StageRecord {
  std::vector<double> losses;  ///< After each iteration, or each epoch.
  std::vector<double> scores;  ///< After each epoch.
  std::string score_name;
  std::string stop_reason;
  double loss = 0;
  double seconds = 0;
  int64_t steps = 0;
  int64_t iterations = 0;
  int64_t evaluations = 0;
};

/// The stages of a run, by key. It outlives the trials of a sweep and, through checkpoints, the process.
class StageStore {
 public:
  /// Throws if the session resumes from a checkpoint of another recipe, seed, data or setting.
  StageStore(const Recipe& recipe, const Dataset& data, const Settings& settings, const Session& session);

  /// The steps of all stages in the checkpoint that the run started from.
  std::optional<int64_t> resumed_at_step() const { return resumed_at_step_; }

  /// Notes the options that a stage has read, and refuses a checkpoint in which they were otherwise. Defaults that suit
  /// the data are known only now.
  void enter(const std::string& key, const Choices::Values& read);

  /// If the stage has finished, gives `model` its weights.
  std::optional<StageRecord> restore_finished(const std::string& key, const Model& model) const;
  /// If the checkpoint was saved during this stage, the optimizer's state; `record` then gets the rest.
  std::optional<Archive> restore_running(const std::string& key, StageRecord& record) const;

  void finish(const std::string& key, const Model& model, const StageRecord& record);

  /// These hand a checkpoint to the session.
  void save_running(const std::string& key, const StageRecord& record, const Archive& optimizer) const;
  void save_finished() const;

  /// A result that is cheaper to compute again after a resumption than to save. Only the last of a name is kept.
  struct Memo {
    std::string key;
    std::any value;
  };
  Memo& memo(const std::string& name) { return memos_[name]; }

 private:
  const Session& session_;
  Archive finished_;
  std::optional<int64_t> resumed_at_step_;
  std::map<std::string, Memo> memos_;
};

}  // namespace plait

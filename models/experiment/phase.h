#pragma once

#include "plait/models/experiment/context.h"
#include "plait/models/experiment/phase_store.h"
#include "plait/models/score.h"

namespace plait {

/// A phase that trains a model.
struct TrainingPhase {
  std::string key;
  const Model& model;
  const Split& data;
  const Method& method;
  const FitOptions& options;
  /// Gives the results of the run so far, from its best model, the phase's record and the steps that it is to have.
  std::function<Result(const Model&, const PhaseRecord&, int64_t steps)> snapshot;
};

/// The one number that sums up a score, named after its part: "test_accuracy", "test_rmse" or "test_loss".
std::pair<std::string, double> main_metric(const std::string& part, const Score& score);

/// Trains the phase's model, starting from whatever the store holds of that phase. Throws Interrupted or
/// TrainingDiverged.
PhaseRecord run_phase(const TrainingPhase& phase, const Session& session, PhaseStore& store);

}  // namespace plait

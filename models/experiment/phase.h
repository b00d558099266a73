#pragma once

#include "plait/models/experiment/context.h"
#include "plait/models/experiment/phase_store.h"
#include "plait/models/score.h"

namespace plait {

/// One optimization within a run.
struct Optimization {
  std::string key;
  const Model& model;
  const Split& data;
  const Method& method;
  const FitOptions& options;
};

/// The one number that sums up a score, named after its part: "test_accuracy", "test_rmse" or "test_loss".
std::pair<std::string, double> headline(const std::string& part, const Score& score);

/// Trains the stage's model, unless the store has its weights or can take it part of the way.
StageRecord run_stage(const Optimization& stage, const Session& session, StageStore& store);

}  // namespace plait

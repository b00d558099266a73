#pragma once

#include <chrono>

#include "plait/optim/checkpoint/serializer.h"
#include "plait/optim/loop/best_weights.h"
#include "plait/optim/minimize.h"
#include "plait/optim/model_objective.h"
#include "plait/optim/stepper.h"

namespace plait::optim {

/// What every `minimize` does around its steps: counting, timing, early stopping, callbacks and checkpoints.
class TrainingRun : public Progress {
 public:
  using Serialize = std::function<void(Serializer&)>;

  /// `serialize` carries the method's settings and state. If the options hold a checkpoint, it is restored here.
  TrainingRun(const TrainOptions& options, int64_t total_steps, std::optional<BestWeights> best, Serialize serialize);

  bool has_next_step() const { return summary_.stop_reason == StopReason::finished && summary_.steps < total_steps_; }

  /// Takes a step of `stepper`, and counts its work. A failed step ends the run only if it diverged.
  bool try_step(Stepper& stepper);
  /// Restarts `stepper` on a newly bound or selected batch, and takes up to `iterations` steps. It returns false if
  /// they diverged.
  bool descend(Objective& objective, Stepper& stepper, int64_t iterations);

  /// Counts a step, and calls the callbacks.
  void end_step(double loss, bool ends_epoch = false);
  /// Ends the run early.
  void end(StopReason reason, std::string divergence = {});
  Summary finish();

  const Summary& summary() const override { return summary_; }
  int64_t total_steps() const override { return total_steps_; }
  Archive checkpoint() override;
  void stop() override { end(StopReason::interrupted); }

 private:
  using Clock = std::chrono::steady_clock;

  void serialize_all(Serializer& serializer);
  void end_if_out_of_patience();
  void pause_clock();

  const TrainOptions& options_;
  int64_t total_steps_;
  std::optional<BestWeights> best_;
  Serialize serialize_;
  Summary summary_;
  std::optional<Clock::time_point> running_since_;
};

/// The objective that `options` describe.
ObjectiveOptions objective_options(const TrainOptions& options, bool cache_frozen);

}  // namespace plait::optim

#pragma once

#include <chrono>

#include "plait/optim/ledger.h"
#include "plait/optim/minimize.h"
#include "plait/optim/stepper.h"

namespace plait::optim {

/// What every `minimize` does around its steps: counting, timing, callbacks, checkpoints and resuming.
class Training : public Progress {
 public:
  using StateList = std::function<void(Ledger&)>;

  /// `list_state` lists the method's settings and state. If the options hold a checkpoint, it is restored here.
  Training(const TrainOptions& options, int64_t total_steps, StateList list_state);

  /// Whether another step is due.
  bool going() const { return summary_.stop_reason == StopReason::finished && summary_.steps < total_steps_; }

  /// Takes a step of `stepper`, and counts its work. If there was none to take, only a divergence ends the run.
  bool work(Stepper& stepper);
  /// Restarts `stepper` and takes up to `iterations` steps. False if it diverged.
  bool descend(Stepper& stepper, int64_t iterations);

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

  void list_all(Ledger& ledger);
  void pause_clock();

  const TrainOptions& options_;
  int64_t total_steps_;
  StateList list_state_;
  Summary summary_;
  std::optional<Clock::time_point> running_since_;
};

/// Lists a model's weights, and what a run on it must share with the one that it resumes.
void list_model(Ledger& ledger, const Model& model, const std::vector<Value>& trained, int64_t rows);

}  // namespace plait::optim

#include "plait/optim/steppers/stochastic.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "plait/optim/vectors/vector_pass.h"

namespace plait::optim {

void StochasticStepper::allocate_state(int moment_count) {
  point_snapshot_ = zeros_like(objective_.point());
  for (int i = 0; i < moment_count; ++i) {
    moments_.push_back(zeros_like(point_snapshot_));
    moment_snapshots_.push_back(zeros_like(point_snapshot_));
  }
}

bool StochasticStepper::take_step() {
  objective_.set_step(summary_.steps);
  summary_.loss = objective_.evaluate();
  ++summary_.evaluations;
  const double rate = rate_.at(summary_.steps, steps_per_epoch_, epochs_);
  if (!std::isfinite(summary_.loss) || (checks_gradient_ && !gradient_is_usable(rate))) return diverge();

  constexpr int64_t kStepsBetweenSnapshots = 256;
  if (!snapshot_step_ || summary_.steps - *snapshot_step_ >= kStepsBetweenSnapshots) take_snapshot();
  if (!update(rate)) {
    roll_back();
    return stop(StopReason::diverged, "an update gave non-finite weights");
  }
  ++summary_.steps;
  return true;
}

bool StochasticStepper::gradient_is_usable(double rate) {
  const DType dtype = point_snapshot_.dtype();
  const double max_real = visit_real(dtype, []<class T>(T) { return double{std::numeric_limits<T>::max()}; });
  // Half of the limit is left for what weight decay and momentum add.
  const double limit = max_gradient(max_real, rate) / 2;
  return all_pieces([&](const GradientPiece& piece) { return all_within(piece, dtype, limit); });
}

void StochasticStepper::take_snapshot() {
  point_snapshot_.copy_from(objective_.point());
  for (size_t i = 0; i < moments_.size(); ++i) moment_snapshots_[i].copy_from(moments_[i]);
  snapshot_step_ = summary_.steps;
}

bool StochasticStepper::roll_back() {
  if (!snapshot_step_) return false;
  objective_.point().copy_from(point_snapshot_);
  for (size_t i = 0; i < moments_.size(); ++i) moments_[i].copy_from(moment_snapshots_[i]);
  summary_.steps = *snapshot_step_;
  return true;
}

void StochasticStepper::restart() {
  for (const Tensor& moment : moments_) std::fill_n(moment.bytes(), moment.byte_size(), std::byte{0});
  restart_step_ = summary_.steps;
  snapshot_step_.reset();
}

void StochasticStepper::serialize(Serializer& serializer) {
  serialize_settings(serializer);
  serializer.setting("rate", to_string(rate_));
  serializer.setting("weight decay", weight_decay_);
  serializer.setting("steps per epoch", std::to_string(steps_per_epoch_));
  for (size_t i = 0; i < moments_.size(); ++i) serializer.tensor(text("moment ", i + 1), moments_[i]);
  serializer.summary("stepper", summary_);
  serializer.count("restart step", restart_step_, summary_.steps);
  if (serializer.restoring()) snapshot_step_.reset();
}

}  // namespace plait::optim

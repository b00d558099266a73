#include "plait/optim/steppers/full_batch.h"

#include <cmath>
#include <limits>
#include <utility>

#include "plait/optim/steppers/hold.h"
#include "plait/optim/vectors/quick_hash.h"

namespace plait::optim {

FullBatchStepper::FullBatchStepper(Objective& objective, std::string method, size_t sum_count)
    : Stepper(objective),
      point_(objective.point()),
      pass_(objective, sum_count),
      origin_(zeros_like(point_)),
      gradient_(zeros_like(point_)),
      trial_gradient_(zeros_like(point_)),
      method_(std::move(method)) {}

void FullBatchStepper::restart() {
  started_ = false;
  forget();
}

void FullBatchStepper::serialize(Serializer& serializer) {
  serializer.setting("method", method_);
  serialize_history(serializer);
  serializer.tensor("gradient", gradient_);
  serializer.number("squared norm", squared_norm_);
  serializer.flag("started", started_);
  serializer.summary("stepper", summary_);
  int64_t step = objective_.step();
  serializer.training_step("objective step", step);
  if (!serializer.restoring()) return;
  objective_.set_step(step);
  just_restored_ = true;
}

bool FullBatchStepper::take_step() {
  const Hold hold(objective_);
  // Unless a caller holds the objective across steps, the user may have changed the weights or the data since the last.
  const bool may_have_changed = hold.is_outermost();
  const uint64_t fingerprint = may_have_changed ? objective_.fingerprint() : 0;
  if (std::exchange(just_restored_, false)) {
    if (started_ && has_changed()) restart();
  } else if (may_have_changed && started_ && with_point(fingerprint) != last_hash_) {
    restart();
  }

  const bool trusts_fingerprint = may_have_changed && started_;
  bool moved = (started_ || start()) && search();
  // A change that the fingerprint has missed must not pass for the end of the descent.
  if (!moved && trusts_fingerprint && has_changed()) {
    clear_stop();
    restart();
    moved = start() && search();
  }
  if (moved && objective_.state().defined() && objective_.commit()) restart();
  if (may_have_changed) last_hash_ = with_point(fingerprint);
  return moved;
}

bool FullBatchStepper::has_changed() {
  // Rounding alone, as on another thread count, must not cost the history.
  constexpr double kMaxGradientChange = 0.01;
  const Measurement now = measure(gradient_);
  --summary_.evaluations;  // The counts must not depend on whether a run was resumed or had callbacks.
  const double squared_change = now.squared_norm - 2 * now.overlap + squared_norm_;
  const bool same = std::abs(now.loss - summary_.loss) <= std::sqrt(epsilon()) * std::abs(summary_.loss) &&
                    squared_change <= kMaxGradientChange * kMaxGradientChange * squared_norm_;
  summary_.loss = now.loss;
  return !same;
}

uint64_t FullBatchStepper::with_point(uint64_t fingerprint) const {
  return Random(fingerprint).bits(quick_hash(objective_.team(), point_));
}

bool FullBatchStepper::start() {
  const Measurement measured = measure(gradient_);
  summary_.loss = measured.loss;
  if (!measured.finite()) return diverge();
  std::swap(gradient_, trial_gradient_);
  squared_norm_ = measured.squared_norm;
  started_ = true;
  return true;
}

FullBatchStepper::Measurement FullBatchStepper::measure(const Tensor& direction) {
  ++summary_.evaluations;
  const double loss = objective_.evaluate();
  const std::span<const double> sums = pass_.receive(trial_gradient_, [&](const Block& block) {
    block.multiply(trial_gradient_, gradient_, trial_gradient_, direction);
  });
  return {
      .loss = loss, .squared_norm = sums[0], .slope = sums[1], .overlap = sums[2], .evaluation = summary_.evaluations};
}

void FullBatchStepper::accept(const Measurement& measured, Tensor& gradient) {
  // The state is updated from the accepted point, which is not always the last that the search has tried.
  if (objective_.state().defined() && measured.evaluation != summary_.evaluations) {
    ++summary_.evaluations;
    objective_.evaluate();
  }
  std::swap(gradient_, gradient);
  squared_norm_ = measured.squared_norm;
  summary_.loss = measured.loss;
  ++summary_.steps;
  ++summary_.iterations;
}

bool FullBatchStepper::give_up(const Measurement& last) {
  if (last.finite()) {
    stop(StopReason::stalled);
  } else {
    diverge();
  }
  point_.copy_from(origin_);
  return false;
}

double FullBatchStepper::resolution() const { return epsilon() * std::abs(summary_.loss); }

double FullBatchStepper::epsilon() const {
  return visit_real(point_.dtype(), []<class T>(T) { return double{std::numeric_limits<T>::epsilon()}; });
}

}  // namespace plait::optim

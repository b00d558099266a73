#include "plait/optim/steppers/stochastic.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace plait::optim {
namespace {

/// A weight or a move is out of all proportion when it is this many times the size of the weights before.
constexpr double kMaxGrowth = 1000;

/// A NaN counts as infinite.
double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double element = tensor.at(i);
    largest = std::isnan(element) ? HUGE_VAL : std::max(largest, std::abs(element));
  }
  return largest;
}

void overwrite(Adjustment& settings, const Adjustment& changes) {
  const auto take = [&](auto... fields) {
    ((settings.*fields = changes.*fields ? changes.*fields : settings.*fields), ...);
  };
  take(&Adjustment::rate, &Adjustment::weight_decay, &Adjustment::decoupled_decay, &Adjustment::momentum,
       &Adjustment::dampening, &Adjustment::nesterov, &Adjustment::beta2, &Adjustment::epsilon, &Adjustment::updates);
}

}  // namespace

void StochasticStepper::adjust(const Adjustment& adjustment, const std::vector<Value>& parameters) {
  kNotNegative.check(Setting{"rate"}, adjustment.rate.value_or(0));
  kNotNegative.check(Setting{"weight_decay"}, adjustment.weight_decay.value_or(0));
  kNotNegative.check(Setting{"decoupled_decay"}, adjustment.decoupled_decay.value_or(0));
  check(adjustment);
  Adjustment changes = adjustment;
  if (changes.updates) *changes.updates -= summary_.steps;
  if (parameters.empty()) {
    for (Adjustment& settings : adjustments_) overwrite(settings, changes);
  }
  for (const Value& parameter : parameters) {
    const std::optional<size_t> output = objective_.output_of(parameter);
    if (!output) continue;
    if (*output + 1 >= adjustments_.size()) adjustments_.resize(*output + 2, Adjustment(adjustments_.front()));
    overwrite(adjustments_[*output + 1], changes);
  }
}

void StochasticStepper::allocate_state(int moment_count) {
  if (objective_.state().defined()) state_snapshot_ = zeros_like(objective_.state());
  for (int i = 0; i < moment_count; ++i) {
    moments_.push_back(zeros_like(objective_.point()));
    moment_snapshots_.push_back(zeros_like(objective_.point()));
  }
}

bool StochasticStepper::take_step() {
  const int64_t steps = summary_.steps;
  if (evaluate_and_update()) return true;
  cause_ = summary_.divergence;
  summary_.divergence += note_on_weights(steps);
  return false;
}

std::string StochasticStepper::note_on_weights(int64_t steps) const {
  return summary_.steps < steps ? text("; the weights are those after ", summary_.steps, " steps") : "";
}

bool StochasticStepper::evaluate_and_update() {
  const bool failed_before = !std::isfinite(summary_.loss);
  summary_.loss = evaluate();
  if (!std::isfinite(summary_.loss)) {
    diverge();
    if (weights_are_ruined(failed_before)) roll_back();
    return false;
  }

  // The update for an outlier may ruin the weights, so the snapshot is renewed before it. A second jump in a row is
  // more likely the effect of that update, and must not replace the good weights.
  const double loss_before = std::exchange(last_finite_loss_, summary_.loss);
  const bool jumped = std::abs(summary_.loss) > kMaxGrowth * kMaxGrowth * std::max(std::abs(loss_before), 1.0);
  const bool is_outlier = !std::exchange(loss_jumped_, jumped) && jumped;
  constexpr int64_t kStepsBetweenSnapshots = 256;
  if (is_outlier || !snapshot_step_ || summary_.steps - *snapshot_step_ >= kStepsBetweenSnapshots) take_snapshot();
  if (clip_norm_ > 0 && !clip()) return diverge();
  rates_.set_step(summary_.steps, steps_per_epoch_, epochs_);
  point_snapshot_.save_rows(objective_.sparse_tables());
  if (!update()) return false;
  if (state_snapshot_.defined()) objective_.commit();
  ++summary_.steps;
  return true;
}

double StochasticStepper::evaluate() {
  objective_.set_step(first_step_ + summary_.steps);
  ++summary_.evaluations;
  // Moments move a weight even where its gradient is zero.
  if (!moments_.empty()) return objective_.evaluate();
  return objective_.evaluate_sparsely(std::ranges::any_of(adjustments_, [&](const Adjustment& adjusted) {
    return adjusted.weight_decay.value_or(weight_decay_) > 0 || adjusted.decoupled_decay.value_or(decoupled_decay_) > 0;
  }));
}

bool StochasticStepper::clip() {
  constexpr double kEpsilon = 1e-6;  // This is PyTorch's.
  const double norm = std::sqrt(norm_pass_.squared_gradient_norm());
  gradient_scale_ = std::min(1.0, clip_norm_ / (norm + kEpsilon));
  return std::isfinite(norm);
}

UpdateFactors StochasticStepper::factors_for(const GradientPiece& piece) const {
  const Adjustment& adjusted = adjustments_[adjustment_of(piece)];
  const double rate = adjusted.rate.value_or(rates_.of(piece));
  return {.rate = rate,
          .gradient_scale = gradient_scale_,
          .weight_decay = piece.is_decayed ? adjusted.weight_decay.value_or(weight_decay_) : 0,
          .weight_scale = piece.is_decayed ? 1 - rate * adjusted.decoupled_decay.value_or(decoupled_decay_) : 1,
          .max_gradient = max_gradient_};
}

bool StochasticStepper::weights_are_ruined(bool failed_before) {
  if (!snapshot_step_) return false;
  // An outlier can overflow with good weights and not with older ones, so one failure alone proves nothing.
  const Tensor& point = objective_.point();
  const bool have_grown =
      largest_magnitude(point) > kMaxGrowth * std::max(largest_magnitude(point_snapshot_.complete()), 1.0);
  if (!failed_before && !have_grown) return false;

  swap_with_snapshot();
  const bool batch_is_good = std::isfinite(evaluate());
  swap_with_snapshot();
  return batch_is_good;
}

bool StochasticStepper::undo_update() {
  const Tensor& point = objective_.point();
  if (!std::isfinite(largest_magnitude(point))) {
    roll_back();
    return stop(StopReason::diverged, "an update gave non-finite weights");
  }
  const bool undone = all_pieces([&](const UpdateFactors& factors, const GradientPiece& piece) {
    for (int64_t i = 0; i < piece.count; ++i) {
      const int64_t position = piece.begin + i;
      const double element = visit_real(point.dtype(), [&]<class T>(T) {
        return double{static_cast<T>(factors.gradient_scale) * static_cast<const T*>(piece.data)[i]};
      });
      const double gradient = std::abs(element) <= max_gradient_ ? element : 0;
      const auto [move, share] = decrease_of(position, gradient, factors, piece);
      const double kept = factors.weight_scale - share;
      const double weight = (point.at(position) + move) / kept;
      // A move or a decay out of all proportion has rounded the old weight's digits away.
      if (!(std::abs(move) <= kMaxGrowth * std::max(std::abs(weight), 1.0)) || kMaxGrowth * kept < 1) return false;
      point.set(position, weight);
      restore_moments(position, gradient + factors.weight_decay * weight, factors, piece);
    }
    return true;
  });
  if (!undone) roll_back();
  return diverge();
}

void StochasticStepper::swap_with_snapshot() {
  const auto swap_elements = [](const Tensor& a, const Tensor& b) {
    std::swap_ranges(a.bytes(), a.bytes() + a.byte_size(), b.bytes());
  };
  swap_elements(objective_.point(), point_snapshot_.complete());
  if (state_snapshot_.defined()) swap_elements(objective_.state(), state_snapshot_);
}

void StochasticStepper::take_snapshot() {
  point_snapshot_.take(objective_.sparse_tables());
  if (state_snapshot_.defined()) state_snapshot_.copy_from(objective_.state());
  for (size_t i = 0; i < moments_.size(); ++i) moment_snapshots_[i].copy_from(moments_[i]);
  snapshot_step_ = summary_.steps;
}

bool StochasticStepper::roll_back() {
  if (!snapshot_step_) return false;
  objective_.point().copy_from(point_snapshot_.complete());
  if (state_snapshot_.defined()) objective_.state().copy_from(state_snapshot_);
  for (size_t i = 0; i < moments_.size(); ++i) moments_[i].copy_from(moment_snapshots_[i]);
  summary_.steps = *snapshot_step_;
  return true;
}

void StochasticStepper::restart() {
  for (const Tensor& moment : moments_) std::fill_n(moment.bytes(), moment.byte_size(), std::byte{0});
  restart_step_ = summary_.steps;
  for (Adjustment& adjusted : adjustments_) adjusted.updates.reset();
  snapshot_step_.reset();
}

void StochasticStepper::serialize(Serializer& serializer) {
  serialize_settings(serializer);
  serializer.setting("rate", to_string(rates_.method_rate()));
  serializer.optional_setting("group rates", rates_.description());
  serializer.setting("weight decay", weight_decay_);
  serializer.optional_setting("decoupled decay", decoupled_decay_);
  serializer.optional_setting("clip norm", clip_norm_);
  serializer.setting("steps per epoch", std::to_string(steps_per_epoch_));
  for (size_t i = 0; i < moments_.size(); ++i) serializer.tensor(text("moment ", i + 1), moments_[i]);
  serializer.summary("stepper", summary_);
  serializer.training_step("first step", first_step_);
  serializer.count("restart step", restart_step_, summary_.steps);
  if (serializer.restoring()) snapshot_step_.reset();
}

}  // namespace plait::optim

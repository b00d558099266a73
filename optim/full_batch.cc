#include "plait/optim/full_batch.h"

#include <limits>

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

void FullBatchStepper::list_state(Ledger& ledger) {
  ledger.setting("method", method_);
  list_learned(ledger);
  ledger.tensor("gradient", gradient_);
  ledger.number("squared norm", squared_norm_);
  ledger.flag("started", started_);
  ledger.summary("stepper", summary_);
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
  const std::span<const double> sums = pass_.receive(trial_gradient_, [&](const Stretch& stretch) {
    stretch.multiply(trial_gradient_, gradient_, trial_gradient_, direction);
  });
  return {.loss = loss, .squared_norm = sums[0], .slope = sums[1], .overlap = sums[2]};
}

void FullBatchStepper::accept(const Measurement& measured, Tensor& gradient) {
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

double FullBatchStepper::resolution() const {
  const auto epsilon = visit_real(point_.dtype(), []<class T>(T) { return double{std::numeric_limits<T>::epsilon()}; });
  return epsilon * std::abs(summary_.loss);
}

}  // namespace plait::optim

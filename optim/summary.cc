#include "plait/optim/summary.h"

#include <ostream>

namespace plait {

std::string to_string(StopReason reason) {
  constexpr const char* kNames[] = {"finished", "converged", "stalled", "interrupted", "diverged", "stopped_early"};
  return kNames[static_cast<int>(reason)];
}

Summary& Summary::operator+=(const Summary& later) {
  loss = later.loss;
  stop_reason = later.stop_reason;
  divergence = later.divergence;
  best_step = later.best_step > 0 ? steps + later.best_step : 0;
  validation_loss = later.validation_loss;
  steps += later.steps;
  epochs += later.epochs;
  iterations += later.iterations;
  evaluations += later.evaluations;
  seconds += later.seconds;
  return *this;
}

std::ostream& operator<<(std::ostream& out, const Summary& summary) {
  out << to_string(summary.stop_reason) << " after " << summary.steps << " steps and " << summary.evaluations
      << " evaluations, with loss " << summary.loss;
  return summary.divergence.empty() ? out : out << ": " << summary.divergence;
}

}  // namespace plait

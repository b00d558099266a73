#include "plait/optim/stepper.h"

#include "plait/optim/ledger.h"

namespace plait {

Archive Stepper::state() {
  Archive state;
  optim::Ledger ledger = optim::Ledger::saving_to(state);
  list_state(ledger);
  ledger.tensor("point", objective_.point());
  return state;
}

void Stepper::restore(const Archive& state) {
  optim::Ledger ledger = optim::Ledger::restoring_from(state);
  list_state(ledger);
  ledger.tensor("point", objective_.point());
}

bool Stepper::stop(StopReason reason, std::string divergence) {
  summary_.stop_reason = reason;
  summary_.divergence = std::move(divergence);
  return false;
}

bool Stepper::diverge() {
  const std::string cause = objective_.diagnose();
  return stop(StopReason::diverged, cause.empty() ? "the loss or its gradient is too large to work with" : cause);
}

}  // namespace plait

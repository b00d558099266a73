#include "plait/optim/stepper.h"

#include "plait/optim/checkpoint/serializer.h"

namespace plait {
namespace {

void serialize_objective(optim::Serializer& serializer, const Objective& objective) {
  serializer.tensor("point", objective.point());
  if (objective.state().defined()) serializer.tensor("objective state", objective.state());
}

}  // namespace

bool Stepper::step() {
  clear_stop();
  return take_step();
}

void Stepper::adjust(const Adjustment& /*adjustment*/, const std::vector<Value>& /*parameters*/) {
  fail("only SGD and Adam have settings to adjust");
}

Archive Stepper::state() {
  Archive state;
  optim::Serializer serializer = optim::Serializer::saving_to(state);
  serialize(serializer);
  serialize_objective(serializer, objective_);
  return state;
}

void Stepper::restore(const Archive& state) {
  optim::Serializer serializer = optim::Serializer::restoring_from(state);
  serialize(serializer);
  serialize_objective(serializer, objective_);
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

#include "plait/optim/training.h"

#include <limits>

namespace plait::optim {

Training::Training(const TrainOptions& options, int64_t total_steps, StateList list_state)
    : options_(options), total_steps_(total_steps), list_state_(std::move(list_state)) {
  summary_.loss = std::numeric_limits<double>::quiet_NaN();
  if (options.resume) {
    Ledger ledger = Ledger::restoring_from(*options.resume);
    list_all(ledger);
    summary_.resumed_at_step = summary_.steps;
  }
  running_since_ = Clock::now();
}

bool Training::work(Stepper& stepper) {
  const Summary& done = stepper.summary();
  summary_.iterations -= done.iterations;
  summary_.evaluations -= done.evaluations;
  const bool moved = stepper.step();
  summary_.iterations += done.iterations;
  summary_.evaluations += done.evaluations;
  if (!moved && done.stop_reason == StopReason::diverged) end(StopReason::diverged, done.divergence);
  return moved;
}

bool Training::descend(Stepper& stepper, int64_t iterations) {
  stepper.restart();
  for (int64_t i = 0; i < iterations; ++i) {
    if (!work(stepper)) break;
  }
  return summary_.stop_reason != StopReason::diverged;
}

void Training::end_step(double loss, bool ends_epoch) {
  summary_.loss = loss;
  ++summary_.steps;
  if (ends_epoch) ++summary_.epochs;
  if (ends_epoch && options_.on_epoch) {
    pause_clock();
    options_.on_epoch(*this);
  }
  if (options_.on_step) options_.on_step(*this);
  if (!running_since_) running_since_ = Clock::now();
}

void Training::end(StopReason reason, std::string divergence) {
  summary_.stop_reason = reason;
  summary_.divergence = std::move(divergence);
}

Summary Training::finish() {
  pause_clock();
  return summary_;
}

Archive Training::checkpoint() {
  pause_clock();
  Archive archive;
  Ledger ledger = Ledger::saving_to(archive);
  list_all(ledger);
  return archive;
}

void Training::list_all(Ledger& ledger) {
  list_state_(ledger);
  ledger.summary("run", summary_);
  ledger.number("run seconds", summary_.seconds);
}

void Training::pause_clock() {
  if (running_since_) summary_.seconds += std::chrono::duration<double>(Clock::now() - *running_since_).count();
  running_since_.reset();
}

void list_model(Ledger& ledger, const Model& model, const std::vector<Value>& trained, int64_t rows) {
  std::string names;
  for (const Value& parameter : trained) names += text(names.empty() ? "" : ", ", parameter);
  ledger.setting("trained parameters", names);
  ledger.setting("seed", std::to_string(model.options().seed));
  ledger.setting("rows", std::to_string(rows));
  ledger.tensor("weights", model.weights());
}

}  // namespace plait::optim

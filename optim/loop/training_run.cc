#include "plait/optim/loop/training_run.h"

#include <limits>

#include "plait/optim/steppers/hold.h"

namespace plait::optim {

TrainingRun::TrainingRun(const TrainOptions& options, int64_t total_steps, std::optional<BestWeights> best,
                         Serialize serialize)
    : options_(options), total_steps_(total_steps), best_(std::move(best)), serialize_(std::move(serialize)) {
  summary_.loss = std::numeric_limits<double>::quiet_NaN();
  if (options.resume) {
    Serializer serializer = Serializer::restoring_from(*options.resume);
    // This comes first, so that a refused checkpoint leaves the model as it was.
    serializer.count("run steps", summary_.steps);
    if (summary_.steps > total_steps_) {
      fail("cannot resume: the checkpoint is from step ", summary_.steps,
           ", but the settings of this run end it at step ", total_steps_);
    }
    serialize_all(serializer);
    summary_.resumed_at_step = summary_.steps;
    end_if_out_of_patience();
  }
  running_since_ = Clock::now();
}

bool TrainingRun::try_step(Stepper& stepper) {
  const Summary& done = stepper.summary();
  summary_.iterations -= done.iterations;
  summary_.evaluations -= done.evaluations;
  const bool moved = stepper.step();
  summary_.iterations += done.iterations;
  summary_.evaluations += done.evaluations;
  if (!moved && done.stop_reason == StopReason::diverged) end(StopReason::diverged, done.divergence);
  return moved;
}

bool TrainingRun::descend(Objective& objective, Stepper& stepper, int64_t iterations) {
  const Hold hold(objective);
  stepper.restart();
  for (int64_t i = 0; i < iterations; ++i) {
    if (!try_step(stepper)) break;
  }
  return summary_.stop_reason != StopReason::diverged;
}

void TrainingRun::end_step(double loss, bool ends_epoch) {
  summary_.loss = loss;
  ++summary_.steps;
  if (ends_epoch) ++summary_.epochs;
  if (best_) best_->after_step(summary_, ends_epoch);
  end_if_out_of_patience();
  if (ends_epoch && options_.on_epoch) {
    pause_clock();
    options_.on_epoch(*this);
  }
  if (options_.on_step) options_.on_step(*this);
  if (!running_since_) running_since_ = Clock::now();
}

void TrainingRun::end(StopReason reason, std::string divergence) {
  summary_.stop_reason = reason;
  summary_.divergence = std::move(divergence);
}

void TrainingRun::end_if_out_of_patience() {
  if (best_ && best_->is_out_of_patience() && summary_.steps < total_steps_) end(StopReason::stopped_early);
}

Summary TrainingRun::finish() {
  if (best_ && summary_.stop_reason != StopReason::diverged) best_->restore(summary_);
  pause_clock();
  return summary_;
}

Archive TrainingRun::checkpoint() {
  pause_clock();
  Archive archive;
  Serializer serializer = Serializer::saving_to(archive);
  serialize_all(serializer);
  return archive;
}

void TrainingRun::serialize_all(Serializer& serializer) {
  serializer.optional_setting("early stopping", best_ ? "on" : "");
  serialize_(serializer);
  if (best_) best_->serialize(serializer, summary_);
  serializer.summary("run", summary_);
  serializer.number("run seconds", summary_.seconds);
}

void TrainingRun::pause_clock() {
  if (running_since_) summary_.seconds += std::chrono::duration<double>(Clock::now() - *running_since_).count();
  running_since_.reset();
}

ObjectiveOptions objective_options(const TrainOptions& options, bool cache_frozen) {
  return {.loss = options.loss, .trained = options.trained, .frozen = options.frozen, .cache_frozen = cache_frozen};
}

}  // namespace plait::optim

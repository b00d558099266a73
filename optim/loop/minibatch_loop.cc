#include <algorithm>
#include <cmath>

#include "plait/graph/base/machine.h"
#include "plait/graph/builtins/state.h"
#include "plait/optim/checkpoint/run_identity.h"
#include "plait/optim/loop/loops.h"
#include "plait/optim/loop/training_run.h"
#include "plait/optim/loss/loss_graph.h"
#include "plait/optim/range.h"
#include "plait/optim/steppers/stochastic.h"

namespace plait::optim {
namespace {

/// Refuses a batch norm to which a row gives one element for each channel. For a batch of one row its result is a
/// constant, so nothing before it would learn.
void check_norms_for_one_row(const Value& loss) {
  const std::vector<Value> statistics = batch_statistics(loss);
  for (const Value& value : live_ancestors({loss}, true)) {
    for (const Value& input : value.inputs()) {
      if (std::ranges::count(statistics, input) == 0) continue;
      if (value.shape().has_rows() && value.shape().count() == input.shape().count()) {
        fail(Setting{"batch"}, " must be at least 2 for the batch norm that keeps ", chosen_branch(input, false));
      }
    }
  }
}

/// A run's way through the data: which batch comes next, and the mean loss of the epoch so far.
class Epochs {
 public:
  template <class Settings>
  Epochs(ModelObjective& objective, const Settings& method)
      : objective_(objective),
        sampler_(objective.rows(), method.batch, objective.model().options().seed, method.sampling),
        batch_size_(method.batch),
        sampling_(method.sampling),
        first_step_(round_up(objective.step(), steps_per_epoch())) {
    if (batch_size_ == 1) check_norms_for_one_row(objective.loss());
    objective.set_step(first_step_);
    if (__builtin_mul_overflow(kNotNegative.check(Setting{"epochs"}, method.epochs), steps_per_epoch(), &steps_)) {
      fail(method.epochs, " epochs are too many steps to count");
    }
  }

  int64_t steps() const { return steps_; }
  int64_t steps_per_epoch() const { return sampler_.steps_per_epoch(); }

  void select(int64_t step) {
    const std::span<const int64_t> rows = sampler_.rows_of(first_step_ + step);
    objective_.select(rows);
    objective_.set_step(first_step_ + step);
    objective_.model().use_training_step(first_step_ + step);
    selected_rows_ = static_cast<double>(rows.size());
  }

  void end_step(TrainingRun& training, double loss) {
    const int64_t step_in_epoch = training.summary().steps % steps_per_epoch();
    if (step_in_epoch == 0) loss_sum_ = rows_seen_ = 0;
    loss_sum_ += loss * selected_rows_;
    rows_seen_ += selected_rows_;
    training.end_step(loss_sum_ / rows_seen_, step_in_epoch + 1 == steps_per_epoch());
  }

  void serialize_settings(Serializer& serializer) const {
    serializer.setting("batch", std::to_string(batch_size_));
    serializer.setting("sampling", to_string(sampling_));
  }

  void serialize_state(Serializer& serializer) {
    serializer.training_step("first step", first_step_);
    serializer.number("epoch loss sum", loss_sum_);
    serializer.number("epoch rows", rows_seen_);
  }

 private:
  ModelObjective& objective_;
  Sampler sampler_;
  int64_t batch_size_;
  Sampling sampling_;
  int64_t first_step_;  ///< The model's training step at which the run began, rounded up to the start of an epoch.
  int64_t steps_ = 0;
  double selected_rows_ = 0;
  double loss_sum_ = 0;
  double rows_seen_ = 0;
};

/// Repeats the steps from the stepper's snapshot until `step` is next, and returns whether that step has the `loss`
/// that it had the first time. It does not if a callback has changed the weights or the data in between.
bool replay(StochasticStepper& stepper, Epochs& epochs, int64_t step, double loss) {
  constexpr double kMaxRelativeChange = 1e-6;
  while (stepper.summary().steps < step) {
    epochs.select(stepper.summary().steps);
    if (!stepper.step()) return false;
  }
  epochs.select(step);
  return std::abs(stepper.evaluate() - loss) <= kMaxRelativeChange * std::abs(loss);
}

/// After a divergence, brings back the last weights that gave a finite loss. `previous_loss` is the last good step's.
void recover(TrainingRun& training, StochasticStepper& stepper, Epochs& epochs, Objective& objective,
             double previous_loss) {
  const bool update_failed = std::isfinite(stepper.summary().loss);
  const int64_t good_step = training.summary().steps - (update_failed ? 0 : 1);
  const double good_loss = update_failed ? stepper.summary().loss : previous_loss;
  std::string cause = stepper.cause();
  if (!stepper.roll_back()) return;
  if (stepper.summary().steps < good_step && !replay(stepper, epochs, good_step, good_loss)) {
    stepper.roll_back();
  } else if (update_failed) {
    epochs.select(good_step);
    if (std::string found = objective.diagnose(); !found.empty()) cause = std::move(found);
  }
  training.end(StopReason::diverged, cause + stepper.note_on_weights(training.summary().steps));
}

}  // namespace

Summary train(const Model& model, const Feeds& feeds, const StochasticMethod& method, const TrainOptions& options) {
  ModelObjective objective(model, objective_options(options, false));
  objective.bind(feeds);
  RunIdentity identity(model, objective.loss(), objective.trained(), feeds, objective.rows(), options);
  Epochs epochs = std::visit([&](const auto& chosen) { return Epochs(objective, chosen); }, method);
  const auto stepper = std::visit(
      [&](const auto& chosen) { return make_stochastic(objective, chosen, epochs.steps_per_epoch()); }, method);
  TrainingRun training(options, epochs.steps(), BestWeights::of(model, options, BestWeights::Interval::epoch),
                       [&](Serializer& serializer) {
                         epochs.serialize_settings(serializer);
                         stepper->serialize(serializer);
                         epochs.serialize_state(serializer);
                         identity.serialize(serializer);
                       });
  while (training.has_next_step()) {
    const double previous_loss = stepper->summary().loss;
    epochs.select(training.summary().steps);
    if (training.try_step(*stepper)) {
      epochs.end_step(training, stepper->summary().loss);
    } else {
      recover(training, *stepper, epochs, objective, previous_loss);
    }
  }
  return training.finish();
}

Summary train(const Model& model, const Feeds& feeds, const MinibatchCg& method, const TrainOptions& options) {
  kAtLeastOne.check(Setting{"line_searches"}, method.line_searches);
  ModelObjective objective(model, objective_options(options, true));
  objective.bind(feeds);
  RunIdentity identity(model, objective.loss(), objective.trained(), feeds, objective.rows(), options);
  Epochs epochs(objective, method);
  const std::unique_ptr<Stepper> stepper = make_stepper(objective, Cg{});
  TrainingRun training(options, epochs.steps(), BestWeights::of(model, options, BestWeights::Interval::epoch),
                       [&](Serializer& serializer) {
                         serializer.setting("method", "CG on minibatches");
                         serializer.setting("line searches", std::to_string(method.line_searches));
                         epochs.serialize_settings(serializer);
                         epochs.serialize_state(serializer);
                         identity.serialize(serializer);
                       });
  while (training.has_next_step()) {
    epochs.select(training.summary().steps);
    if (training.descend(objective, *stepper, method.line_searches)) epochs.end_step(training, stepper->summary().loss);
  }
  return training.finish();
}

}  // namespace plait::optim

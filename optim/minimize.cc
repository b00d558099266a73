#include "plait/optim/minimize.h"

#include "plait/optim/model_objective.h"
#include "plait/optim/require.h"
#include "plait/optim/training.h"

namespace plait {
namespace {

using optim::Ledger;
using optim::Training;

ObjectiveOptions objective_options(const TrainOptions& options, bool cache_frozen) {
  return {.loss = options.loss, .trained = options.trained, .frozen = options.frozen, .cache_frozen = cache_frozen};
}

Summary iterate(Objective& objective, Stepper& stepper, int64_t iterations, const TrainOptions& options,
                Training::StateList list_state) {
  Training training(options, optim::require_at_least("the iterations", iterations, 0), std::move(list_state));
  while (training.going()) {
    if (training.work(stepper)) {
      training.end_step(stepper.summary().loss);
    } else {
      training.end(stepper.summary().stop_reason, stepper.summary().divergence);
    }
  }
  Summary summary = training.finish();
  summary.loss = summary.evaluations > 0 ? stepper.summary().loss : objective.evaluate();
  return summary;
}

template <class Method>
Summary minimize_objective(Objective& objective, const Method& method) {
  return iterate(objective, *make_stepper(objective, method), method.iterations, {}, {});
}

template <class Method>
Summary minimize_full_batch(const Model& model, const Feeds& feeds, const Method& method, const TrainOptions& options) {
  ModelObjective objective(model, objective_options(options, true));
  objective.bind(feeds);
  const std::unique_ptr<Stepper> stepper = make_stepper(objective, method);
  return iterate(objective, *stepper, method.iterations, options, [&](Ledger& ledger) {
    stepper->list_state(ledger);
    optim::list_model(ledger, model, objective.trained(), objective.rows());
  });
}

/// A run's way through the data: which batch comes next, and the mean loss of the epoch so far.
class Epochs {
 public:
  template <class Method>
  Epochs(ModelObjective& objective, const Method& method)
      : objective_(objective),
        sampler_(objective.rows(), method.batch, objective.model().options().seed, method.sampling),
        batch_size_(method.batch),
        sampling_(method.sampling) {
    if (__builtin_mul_overflow(optim::require_at_least("the epochs", method.epochs, 0), steps_per_epoch(), &steps_)) {
      fail(method.epochs, " epochs are too many steps to count");
    }
  }

  int64_t steps() const { return steps_; }
  int64_t steps_per_epoch() const { return sampler_.steps_per_epoch(); }

  void select(int64_t step) {
    const std::span<const int64_t> rows = sampler_.rows_of(step);
    objective_.select(rows);
    objective_.set_step(step);
    selected_rows_ = static_cast<double>(rows.size());
  }

  void end_step(Training& training, double loss) {
    const int64_t place = training.summary().steps % steps_per_epoch();
    if (place == 0) loss_sum_ = rows_seen_ = 0;
    loss_sum_ += loss * selected_rows_;
    rows_seen_ += selected_rows_;
    training.end_step(loss_sum_ / rows_seen_, place + 1 == steps_per_epoch());
  }

  void list_settings(Ledger& ledger) const {
    ledger.setting("batch", std::to_string(batch_size_));
    ledger.setting("sampling", to_string(sampling_));
  }

  void list_state(Ledger& ledger) {
    optim::list_model(ledger, objective_.model(), objective_.trained(), objective_.rows());
    ledger.number("epoch loss sum", loss_sum_);
    ledger.number("epoch rows", rows_seen_);
  }

 private:
  ModelObjective& objective_;
  Sampler sampler_;
  int64_t batch_size_;
  Sampling sampling_;
  int64_t steps_ = 0;
  double selected_rows_ = 0;
  double loss_sum_ = 0;
  double rows_seen_ = 0;
};

/// A stepper that diverged has gone back to its last copy. Steps are repeatable, so taking them again leads from there
/// to the very last weights that gave a finite loss.
void recover(Training& training, Stepper& stepper, Epochs& epochs, Objective& objective) {
  const bool update_failed = std::isfinite(stepper.summary().loss);
  const int64_t good_step = training.summary().steps - (update_failed ? 0 : 1);
  while (stepper.summary().steps < good_step) {
    epochs.select(stepper.summary().steps);
    if (!stepper.step()) return;
  }
  if (!update_failed) return;
  epochs.select(good_step);
  if (std::string cause = objective.diagnose(); !cause.empty()) training.end(StopReason::diverged, std::move(cause));
}

template <class Method>
Summary minimize_stochastic(const Model& model, const Feeds& feeds, const Method& method, const TrainOptions& options) {
  ModelObjective objective(model, objective_options(options, false));
  objective.bind(feeds);
  Epochs epochs(objective, method);
  const std::unique_ptr<Stepper> stepper = make_stepper(objective, method, epochs.steps_per_epoch());
  Training training(options, epochs.steps(), [&](Ledger& ledger) {
    epochs.list_settings(ledger);
    stepper->list_state(ledger);
    epochs.list_state(ledger);
  });
  while (training.going()) {
    epochs.select(training.summary().steps);
    if (training.work(*stepper)) {
      epochs.end_step(training, stepper->summary().loss);
    } else {
      recover(training, *stepper, epochs, objective);
    }
  }
  return training.finish();
}

}  // namespace

Summary minimize(const Model& model, const Feeds& feeds, const Lbfgs& method, const TrainOptions& options) {
  return minimize_full_batch(model, feeds, method, options);
}

Summary minimize(const Model& model, const Feeds& feeds, const Cg& method, const TrainOptions& options) {
  return minimize_full_batch(model, feeds, method, options);
}

Summary minimize(const Model& model, const Feeds& feeds, const ProjectedGradient& method, const TrainOptions& options) {
  return minimize_full_batch(model, feeds, method, options);
}

Summary minimize(const Model& model, const Feeds& feeds, const Sgd& method, const TrainOptions& options) {
  return minimize_stochastic(model, feeds, method, options);
}

Summary minimize(const Model& model, const Feeds& feeds, const Adam& method, const TrainOptions& options) {
  return minimize_stochastic(model, feeds, method, options);
}

Summary minimize(const Model& model, const Feeds& feeds, const MinibatchCg& method, const TrainOptions& options) {
  optim::require_at_least("the line searches", method.line_searches, 1);
  ModelObjective objective(model, objective_options(options, true));
  objective.bind(feeds);
  Epochs epochs(objective, method);
  const std::unique_ptr<Stepper> stepper = make_stepper(objective, Cg{});
  Training training(options, epochs.steps(), [&](Ledger& ledger) {
    ledger.setting("method", "CG on minibatches");
    ledger.setting("line searches", std::to_string(method.line_searches));
    epochs.list_settings(ledger);
    epochs.list_state(ledger);
  });
  while (training.going()) {
    epochs.select(training.summary().steps);
    if (training.descend(*stepper, method.line_searches)) epochs.end_step(training, stepper->summary().loss);
  }
  return training.finish();
}

Summary minimize(Objective& objective, const Lbfgs& method) { return minimize_objective(objective, method); }

Summary minimize(Objective& objective, const Cg& method) { return minimize_objective(objective, method); }

Summary minimize(Objective& objective, const ProjectedGradient& method) {
  return minimize_objective(objective, method);
}

}  // namespace plait

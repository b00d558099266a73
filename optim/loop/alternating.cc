#include <cmath>

#include "plait/optim/checkpoint/run_identity.h"
#include "plait/optim/loop/loops.h"
#include "plait/optim/loop/training_run.h"
#include "plait/optim/loss/diagnose.h"
#include "plait/optim/loss/feed_rows.h"
#include "plait/optim/loss/loss_graph.h"
#include "plait/optim/model_objective.h"
#include "plait/optim/range.h"

namespace plait::optim {
namespace {

/// A phase, compiled once for all the rounds.
class CompiledPhase {
 public:
  CompiledPhase(const Model& model, const Alternating::Descend& descend, const TrainOptions& options) {
    ObjectiveOptions phase_options = objective_options(options, true);
    phase_options.trained = descend.parameters;
    objective_ = std::make_unique<ModelObjective>(model, phase_options);
    std::visit(
        [&](const auto& method) {
          stepper_ = make_stepper(*objective_, method);
          iterations_ = kNotNegative.check(Setting{"iterations"}, method.iterations);
        },
        descend.method);
    description_ = text(iterations_, std::holds_alternative<Cg>(descend.method) ? " of CG on" : " of L-BFGS on");
    for (const Value& parameter : objective_->trained()) description_ += " " + parameter.name();
  }

  CompiledPhase(const Model& /*model*/, Alternating::Solve solve, const TrainOptions& /*options*/)
      : solve_(std::move(solve)), description_("a function") {
    if (!solve_) fail("a phase of alternating minimization is an empty function");
  }

  const std::string& description() const { return description_; }

  /// Returns false if the phase diverged.
  bool run(TrainingRun& training, const Feeds& batch, int64_t step) {
    if (solve_) {
      solve_(batch);
      return true;
    }
    objective_->bind(batch);
    objective_->set_step(step);
    return training.descend(*objective_, *stepper_, iterations_);
  }

 private:
  Alternating::Solve solve_;
  std::unique_ptr<ModelObjective> objective_;
  std::unique_ptr<Stepper> stepper_;
  int64_t iterations_ = 0;
  std::string description_;
};

/// The rounds of one run. A round that diverges is undone as a whole.
class Alternation {
 public:
  Alternation(const Model& model, const Feeds& feeds, const Alternating& method, const TrainOptions& options)
      : model_(model),
        feeds_(feeds),
        loss_(loss_of(model, options.loss)),
        loss_program_(model, {loss_}, {.training = true}),
        rows_(count_rows(model, loss_, feeds)),
        batch_size_(kNotNegative.check(Setting{"batch"}, method.batch)),
        identity_(model, loss_, model.parameters(), feeds, rows_, options),
        good_weights_(model.weights().clone()) {
    if (!options.trained.empty()) {
      fail("alternating minimization trains what its phases name, so ", Setting{"trained"}, " must be empty");
    }
    if (method.phases.empty()) fail("alternating minimization needs at least one phase");
    if (batch_size_ > 0) sampler_.emplace(rows_, batch_size_, model.options().seed);
    for (const auto& phase : method.phases) {
      std::visit([&](const auto& kind) { phases_.emplace_back(model, kind, options); }, phase);
    }
  }

  void run_round(TrainingRun& training) {
    good_weights_.copy_from(model_.weights());
    const int64_t step = first_step_ + training.summary().steps;
    model_.use_training_step(step);
    const std::optional<double> loss = run_phases(training, batch_of(step), step);
    if (loss) {
      training.end_step(*loss);
    } else {
      model_.weights().copy_from(good_weights_);
    }
  }

  void serialize(Serializer& serializer) {
    std::string phases;
    for (const CompiledPhase& phase : phases_) phases += (phases.empty() ? "" : ", ") + phase.description();
    serializer.setting("method", "alternating minimization");
    serializer.setting("phases", phases);
    serializer.setting("batch", std::to_string(batch_size_));
    serializer.training_step("first step", first_step_);
    identity_.serialize(serializer);
  }

 private:
  /// A round takes the first batch of a new shuffle, so that its batch is never a short one.
  Feeds batch_of(int64_t step) {
    if (!sampler_) return feeds_;
    const int64_t steps_per_epoch = sampler_->steps_per_epoch();
    const int64_t epoch = step % (INT64_MAX / steps_per_epoch);
    return take_rows(loss_.graph(), feeds_, rows_, sampler_->rows_of(epoch * steps_per_epoch));
  }

  /// Returns the loss after the last phase, or nothing if the round diverged.
  std::optional<double> run_phases(TrainingRun& training, const Feeds& batch, int64_t step) {
    for (CompiledPhase& phase : phases_) {
      if (!phase.run(training, batch, step)) return std::nullopt;
    }
    loss_program_.set_step(step);
    const double loss = loss_program_(batch)[0].item();
    if (std::isfinite(loss)) return loss;
    training.end(StopReason::diverged, find_non_finite(model_, loss_, {}, batch, step));
    return std::nullopt;
  }

  const Model& model_;
  const Feeds& feeds_;
  Value loss_;
  Program loss_program_;
  int64_t rows_;
  int64_t batch_size_;
  int64_t first_step_ = model_.training_step();
  RunIdentity identity_;
  Tensor good_weights_;
  std::optional<Sampler> sampler_;
  std::vector<CompiledPhase> phases_;
};

}  // namespace

Summary train(const Model& model, const Feeds& feeds, const Alternating& method, const TrainOptions& options) {
  Alternation alternation(model, feeds, method, options);
  TrainingRun training(options, kNotNegative.check(Setting{"rounds"}, method.rounds),
                       BestWeights::of(model, options, BestWeights::Interval::step),
                       [&](Serializer& serializer) { alternation.serialize(serializer); });
  while (training.has_next_step()) alternation.run_round(training);
  return training.finish();
}

}  // namespace plait::optim

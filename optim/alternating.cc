#include "plait/optim/diagnose.h"
#include "plait/optim/losses.h"
#include "plait/optim/model_objective.h"
#include "plait/optim/require.h"
#include "plait/optim/training.h"

namespace plait::optim {
namespace {

/// A phase, compiled once for all the rounds.
class CompiledPhase {
 public:
  CompiledPhase(const Model& model, const Alternating::Descend& descend, const TrainOptions& options)
      : objective_(std::make_unique<ModelObjective>(
            model,
            ObjectiveOptions{
                .loss = options.loss, .trained = descend.parameters, .frozen = options.frozen, .cache_frozen = true})) {
    std::visit(
        [&](const auto& method) {
          stepper_ = make_stepper(*objective_, method);
          iterations_ = require_at_least("the iterations", method.iterations, 0);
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

  /// False if it diverged.
  bool run(Training& training, const Feeds& batch) {
    if (solve_) {
      solve_(batch);
      return true;
    }
    objective_->bind(batch);
    objective_->set_step(training.summary().steps);
    return training.descend(*stepper_, iterations_);
  }

 private:
  Alternating::Solve solve_;
  std::unique_ptr<ModelObjective> objective_;
  std::unique_ptr<Stepper> stepper_;
  int64_t iterations_ = 0;
  std::string description_;
};

class Alternation {
 public:
  Alternation(const Model& model, const Feeds& feeds, const Alternating& method, const TrainOptions& options)
      : model_(model),
        feeds_(feeds),
        loss_(loss_of(model, options.loss)),
        loss_program_(model, {loss_}, {.training = true}),
        rows_(count_rows(loss_, feeds)),
        batch_size_(require_at_least("the batch size", method.batch, 0)),
        good_weights_(model.weights().clone()) {
    if (!options.trained.empty()) fail("alternating minimization trains what its phases name, not options.trained");
    if (method.phases.empty()) fail("alternating minimization needs at least one phase");
    if (batch_size_ > 0) sampler_.emplace(rows_, batch_size_, model.options().seed);
    for (const auto& phase : method.phases) {
      std::visit([&](const auto& kind) { phases_.emplace_back(model, kind, options); }, phase);
    }
  }

  void run_round(Training& training) {
    good_weights_.copy_from(model_.weights());
    const std::optional<double> loss = run_phases(training, batch_of(training.summary().steps));
    if (loss) {
      training.end_step(*loss);
    } else {
      model_.weights().copy_from(good_weights_);
    }
  }

  void list_state(Ledger& ledger) const {
    std::string phases;
    for (const CompiledPhase& phase : phases_) phases += (phases.empty() ? "" : ", ") + phase.description();
    ledger.setting("method", "alternating minimization");
    ledger.setting("phases", phases);
    ledger.setting("batch", std::to_string(batch_size_));
    list_model(ledger, model_, model_.parameters(), rows_);
  }

 private:
  /// The first batch of a new shuffle, which is never a short one.
  Feeds batch_of(int64_t round) {
    if (!sampler_) return feeds_;
    return take_rows(loss_.graph(), feeds_, rows_, sampler_->rows_of(round * sampler_->steps_per_epoch()));
  }

  /// The loss after the last phase; nothing if the round diverged.
  std::optional<double> run_phases(Training& training, const Feeds& batch) {
    for (CompiledPhase& phase : phases_) {
      if (!phase.run(training, batch)) return std::nullopt;
    }
    const int64_t round = training.summary().steps;
    loss_program_.set_step(round);
    const double loss = loss_program_(batch)[0].item();
    if (std::isfinite(loss)) return loss;
    training.end(StopReason::diverged, find_non_finite(model_, loss_, {}, batch, round));
    return std::nullopt;
  }

  const Model& model_;
  const Feeds& feeds_;
  Value loss_;
  Program loss_program_;
  int64_t rows_;
  int64_t batch_size_;
  Tensor good_weights_;
  std::optional<Sampler> sampler_;
  std::vector<CompiledPhase> phases_;
};

}  // namespace
}  // namespace plait::optim

plait::Summary plait::minimize(const Model& model, const Feeds& feeds, const Alternating& method,
                               const TrainOptions& options) {
  optim::Alternation alternation(model, feeds, method, options);
  optim::Training training(options, optim::require_at_least("the rounds", method.rounds, 0),
                           [&](optim::Ledger& ledger) { alternation.list_state(ledger); });
  while (training.going()) alternation.run_round(training);
  return training.finish();
}

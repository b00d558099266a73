#include "plait/optim/loop/best_weights.h"

#include <cmath>

#include "plait/optim/loss/loss_graph.h"
#include "plait/optim/range.h"

namespace plait::optim {

std::optional<BestWeights> BestWeights::of(const Model& model, const TrainOptions& options, Interval interval) {
  if (!options.early_stopping) return std::nullopt;
  const EarlyStopping& stopping = *options.early_stopping;
  const Value loss = loss_of(model, stopping.loss ? stopping.loss : options.loss);
  if (loss.type() != Type{}) fail("a validation loss must be a real scalar, not ", loss);
  if (stopping.validation.empty()) fail("early stopping needs feeds for ", Setting{"validation"});
  return BestWeights(model, loss, stopping, interval);
}

BestWeights::BestWeights(const Model& model, const Value& loss, const EarlyStopping& stopping, Interval interval)
    : model_(model),
      program_(model, {loss}),
      interval_(interval),
      patience_(kNotNegative.check(Setting{"patience"}, stopping.patience)),
      weights_(model.weights().clone()),
      lowest_loss_(HUGE_VAL) {
  program_.bind(stopping.validation);
}

void BestWeights::after_step(Summary& summary, bool ends_epoch) {
  if (ends_epoch || interval_ == Interval::step) check(summary);
}

void BestWeights::check(Summary& summary) {
  program_.set_step(0);  // Every check draws the same samples, so that only the weights differ.
  summary.validation_loss = program_.run()[0].item();
  checked_step_ = summary.steps;
  ++checks_since_best_;
  if (!(summary.validation_loss < lowest_loss_)) return;
  lowest_loss_ = summary.validation_loss;
  summary.best_step = summary.steps;
  checks_since_best_ = 0;
  weights_.copy_from(model_.weights());
}

void BestWeights::restore(Summary& summary) {
  if (checked_step_ != summary.steps) check(summary);
  if (summary.best_step == 0) return;
  model_.weights().copy_from(weights_);
  summary.validation_loss = lowest_loss_;
}

void BestWeights::serialize(Serializer& serializer, Summary& summary) {
  serializer.tensor("best weights", weights_);
  serializer.number("lowest validation loss", lowest_loss_);
  serializer.number("validation loss", summary.validation_loss);
  serializer.count("best step", summary.best_step);
  serializer.count("checked step", checked_step_);
  serializer.count("checks since the best", checks_since_best_);
}

}  // namespace plait::optim

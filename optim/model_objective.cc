#include "plait/optim/model_objective.h"

#include <algorithm>
#include <set>

#include "plait/graph/builtins/builtins.h"
#include "plait/optim/diagnose.h"
#include "plait/optim/frozen_cache.h"
#include "plait/optim/losses.h"

namespace plait {
namespace {

std::set<std::string> names_of_parameters(const Model& model, const std::vector<Value>& parameters) {
  std::set<std::string> names;
  for (const Value& parameter : parameters) {
    if (!parameter) fail("a null value cannot be trained or frozen");
    if (!parameter.is(parameter_op())) fail(parameter, " cannot be trained or frozen: it is no parameter");
    model.offset(parameter);  // Throws for a parameter of another model.
    names.insert(parameter.name());
  }
  return names;
}

std::vector<Value> choose_trained(const Model& model, const Value& loss, const ObjectiveOptions& options) {
  const std::set<std::string> used = names_of_parameters(model, optim::parameters_of(loss));
  const std::set<std::string> wanted = options.trained.empty() ? used : names_of_parameters(model, options.trained);
  const std::set<std::string> frozen = names_of_parameters(model, options.frozen);
  std::vector<Value> trained = model.parameters();
  std::erase_if(trained, [&](const Value& parameter) {
    const std::string& name = parameter.name();
    return !used.contains(name) || !wanted.contains(name) || frozen.contains(name);
  });
  if (trained.empty()) fail("there is nothing to train: the loss depends on no parameter that is not frozen");
  return trained;
}

}  // namespace

ModelObjective::ModelObjective(Model model, const ObjectiveOptions& options)
    : model_(std::move(model)),
      loss_(optim::loss_of(model_, options.loss)),
      trained_(choose_trained(model_, loss_, options)),
      program_(optim::gradient_program(model_, loss_, trained_)),
      cache_(options.cache_frozen ? optim::FrozenCache::plan(model_, loss_, trained_) : nullptr) {
  // Frozen parameters between trained ones stay in the point, with a zero gradient. That spares a copy each way.
  const int64_t begin = model_.offset(trained_.front());
  point_ = model_.weights().slice(begin, model_.offset(trained_.back()) + model_[trained_.back()].size());
  for (const Value& parameter : trained_) slots_.push_back({model_.offset(parameter) - begin, parameter.rank() < 2});
}

ModelObjective::~ModelObjective() = default;

void ModelObjective::bind(const Feeds& feeds) {
  program_.bind(feeds);
  feeds_ = feeds;
  if (const Execution& execution = model_.options().execution; execution.workers) {
    feeds_ = optim::spread_feeds(loss_.graph(), feeds, rows(), execution);
    program_.bind(feeds_);
  }
  selected_.clear();
  cache_filled_ = false;
}

void ModelObjective::select(std::span<const int64_t> rows) {
  if (rows.empty()) fail("a batch needs at least one row");
  selected_.assign(rows.begin(), rows.end());
  cache_filled_ = false;
}

double ModelObjective::evaluate() {
  evaluated_ = nullptr;
  const int64_t batch_size = selected_.empty() ? std::max(rows(), model_.options().rows) : std::ssize(selected_);
  const bool cached = cache_ && cache_->fits(batch_size);
  if (cached && !cache_filled_) {
    cache_->fill(batch());
    cache_filled_ = true;
  }
  Program& program = cached ? cache_->rest() : program_;
  program.set_step(step_);
  const double loss = (cached || selected_.empty() ? program.run() : program.run(selected_))[0].item();
  evaluated_ = &program;
  return loss;
}

void ModelObjective::stream_gradient(FunctionRef<void(const GradientPiece&)> consume) {
  if (evaluated_ == nullptr) fail("stream_gradient needs a call of evaluate before it");
  const bool is_shared = evaluated_->threads_used() > 1;
  std::exchange(evaluated_, nullptr)->stream([&](const Chunk& chunk) {
    const Slot& slot = slots_[chunk.output];
    consume({slot.offset + chunk.begin, chunk.count, chunk.data, chunk.part, slot.is_bias, is_shared});
  });
}

std::string ModelObjective::diagnose() { return optim::find_non_finite(model_, loss_, trained_, batch(), step_); }

Feeds ModelObjective::batch() const {
  return selected_.empty() ? feeds_ : optim::take_rows(loss_.graph(), feeds_, rows(), selected_);
}

}  // namespace plait

#include "plait/optim/model_objective.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "plait/graph/builtins/builtins.h"
#include "plait/optim/loss/diagnose.h"
#include "plait/optim/loss/feed_rows.h"
#include "plait/optim/loss/frozen_cache.h"
#include "plait/optim/loss/loss_graph.h"
#include "plait/optim/loss/sparse_gradient.h"
#include "plait/optim/vectors/quick_hash.h"

namespace plait {
namespace {

std::set<std::string> names_of_parameters(const Model& model, const std::vector<Value>& parameters) {
  std::set<std::string> names;
  for (const Value& parameter : parameters) {
    if (!parameter) fail("a null value cannot be trained or frozen");
    if (!parameter.is(parameter_op())) fail(parameter, " cannot be trained or frozen: it is not a parameter");
    model.offset(parameter);  // This throws for a parameter of another model.
    names.insert(parameter.name());
  }
  return names;
}

std::vector<Value> choose_trained(const Model& model, const Value& loss, const ObjectiveOptions& options) {
  const std::set<std::string> used = names_of_parameters(model, optim::parameters_of(loss));
  const std::set<std::string> wanted = options.trained.empty() ? used : names_of_parameters(model, options.trained);
  const std::set<std::string> frozen = names_of_parameters(model, options.frozen);
  if (const auto state = std::ranges::find_if(options.trained, is_state); state != options.trained.end()) {
    fail(*state, " cannot be trained: it is a state");
  }
  std::vector<Value> trained = model.parameters();
  std::erase_if(trained, [&](const Value& parameter) {
    const std::string& name = parameter.name();
    return !used.contains(name) || !wanted.contains(name) || frozen.contains(name);
  });
  if (trained.empty()) fail("there is nothing to train: the loss depends on no parameter that is not frozen");
  return trained;
}

std::vector<Value> choose_updates(const Model& model, const Value& loss, const ObjectiveOptions& options) {
  const std::set<std::string> frozen = names_of_parameters(model, options.frozen);
  std::vector<Value> updates = updates_in_training(loss);
  std::erase_if(updates, [&](const Value& update) { return frozen.contains(state_of(update).name()); });
  return updates;
}

/// The model's weights from the first of these parameters or states to the end of the last.
Tensor weights_spanning(const Model& model, const std::vector<Value>& stored) {
  const auto [first, last] = std::ranges::minmax(stored, {}, [&](const Value& value) { return model.offset(value); });
  return model.weights().slice(model.offset(first), model.offset(last) + model[last].size());
}

}  // namespace

ModelObjective::ModelObjective(Model model, const ObjectiveOptions& options)
    : model_(std::move(model)),
      loss_(optim::loss_of(model_, options.loss)),
      inputs_(optim::inputs_of(loss_)),
      is_random_(std::ranges::any_of(ancestors({loss_}), [](const Value& value) { return is_random(value); })),
      trained_(choose_trained(model_, loss_, options)),
      updates_(choose_updates(model_, loss_, options)),
      program_(optim::gradient_program(model_, loss_, trained_, updates_)),
      cache_(options.cache_frozen ? optim::FrozenCache::plan(model_, loss_, trained_, updates_) : nullptr) {
  // Frozen parameters between trained ones stay in the point, with a zero gradient. That spares a copy each way.
  const int64_t begin = model_.offset(trained_.front());
  point_ = weights_spanning(model_, trained_);
  for (const Value& parameter : trained_) slots_.push_back({model_.offset(parameter) - begin, is_decayed(parameter)});
  const std::set<std::string> trained_names = names_of_parameters(model_, trained_);
  for (const Value& parameter : optim::parameters_of(loss_)) {
    if (!trained_names.contains(parameter.name())) frozen_weights_.push_back(model_[parameter]);
  }

  std::vector<Value> updated;
  std::ranges::transform(updates_, std::back_inserter(updated), state_of);
  if (!updated.empty()) state_ = weights_spanning(model_, updated);
  for (const Value& state : optim::states_of(loss_)) {
    frozen_weights_.push_back(model_[state]);
    reads_updated_state_ = reads_updated_state_ || std::ranges::count(updated, state) > 0;
  }
  // A layer that is applied twice updates its states twice.
  std::map<std::string, double> shares;
  for (const Value& update : updates_) {
    double& share = shares[state_of(update).name()];
    share += (1 - share) * update.attributes().get<double>("rate");
  }
  for (const Value& statistic : optim::batch_statistics(loss_)) {
    const Value state = chosen_branch(statistic, false);
    if (const auto entry = shares.extract(state.name())) running_statistics_.push_back({model_[state], entry.mapped()});
  }
}

ModelObjective::~ModelObjective() = default;

void ModelObjective::bind(const Feeds& feeds) {
  program_.bind(feeds);
  feeds_ = feeds;
  if (const Execution& execution = model_.options().execution; execution.workers) {
    feeds_ = optim::spread_feeds(loss_.graph(), feeds, rows(), execution);
    program_.bind(feeds_);
  }
  if (sparse_gradients_) sparse_gradients_->bind(feeds_);
  fed_.clear();
  for (const Value& input : inputs_) {
    const Tensor& tensor = std::ranges::find(feeds_, input.name(), &Feed::name)->tensor;
    fed_.push_back({tensor.held(), input.shape().has_rows() && !tensor.is_spread()});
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
  const bool cached = cache_ && cache_->fits(batch_size());
  if (!is_held()) {
    advance_step();
    if (cached) fingerprint();  // This empties the cache if its inputs have changed.
  }
  if (cached && !cache_filled_) {
    cache_->fill(batch());
    cache_filled_ = true;
  }
  return checked_loss(cached ? run(cache_->rest(), {}) : run(program_, selected_));
}

double ModelObjective::evaluate_sparsely(bool decays) {
  if (!sparse_gradients_) {
    sparse_gradients_ = std::make_unique<optim::SparseGradients>(model_, loss_, trained_, updates_);
    sparse_gradients_->bind(feeds_);
  }
  optim::SparseGradient* const chosen = sparse_gradients_->choose(batch_size(), decays);
  if (chosen == nullptr) return evaluate();
  evaluated_ = nullptr;
  if (!is_held()) advance_step();
  const std::vector<Tensor>& outputs = run(chosen->program(), selected_);
  chosen->add_up_rows(outputs);
  sparse_ = chosen;
  return checked_loss(outputs);
}

std::span<const SparseTable> ModelObjective::sparse_tables() const {
  return sparse_ != nullptr ? sparse_->tables() : std::span<const SparseTable>();
}

int64_t ModelObjective::batch_size() const {
  return selected_.empty() ? std::max(rows(), model_.options().rows) : std::ssize(selected_);
}

const std::vector<Tensor>& ModelObjective::run(Program& program, std::span<const int64_t> rows) {
  sparse_ = nullptr;
  program.set_step(step_);
  const std::vector<Tensor>& outputs = rows.empty() ? program.run() : program.run(rows);
  step_used_ = true;
  evaluated_ = &program;
  return outputs;
}

double ModelObjective::checked_loss(const std::vector<Tensor>& outputs) const {
  const double loss = outputs[0].item();
  return std::isfinite(loss) && state_.defined() && evaluated_->non_finite_update() ? NAN : loss;
}

bool ModelObjective::commit() {
  if (evaluated_ == nullptr) fail("commit needs a call of evaluate before it");
  // A line search moves the weights too far for a moving average to follow, and on all rows it needs none. An average
  // that starts from zero holds only its share of the new values.
  const std::span exact(running_statistics_.data(), is_held() && selected_.empty() ? running_statistics_.size() : 0);
  for (const auto& [stored, share] : exact) {
    for (int64_t i = 0; i < stored.size(); ++i) stored.set(i, 0);
  }
  evaluated_->commit();
  for (const auto& [stored, share] : exact) {
    for (int64_t i = 0; i < stored.size(); ++i) stored.set(i, stored.at(i) / share);
  }
  return reads_updated_state_;
}

void ModelObjective::stream_gradient(FunctionRef<void(const GradientPiece&)> consume) {
  if (evaluated_ == nullptr) fail("stream_gradient needs a call of evaluate before it");
  // A bulk copy for other cores would take longer to start than a table's row takes to write.
  const bool is_shared = evaluated_->threads_used() > 1;
  const auto pass_on = [&](const Chunk& chunk) {
    const Slot& slot = slots_[chunk.output];
    GradientPiece piece{chunk, slot.is_decayed, is_shared && !(sparse_ != nullptr && sparse_->is_table(chunk.output))};
    piece.begin += slot.offset;
    consume(piece);
  };
  sparse_ != nullptr ? sparse_->stream(pass_on) : evaluated_->stream(pass_on);
}

void ModelObjective::set_step(int64_t step) {
  step_ = step;
  step_used_ = false;
}

void ModelObjective::advance_step() {
  if (step_used_) set_step(step_ + 1);
}

uint64_t ModelObjective::fingerprint() {
  // Users write to weights and feeds through plain pointers, so only the contents can tell whether they have changed.
  const uint64_t hash = optim::combine_across_ranks(hash_inputs(), model_.options().execution);
  if (std::exchange(last_hash_, hash) != hash) {
    cache_filled_ = false;
    advance_step();
  }
  return Random(hash).bits(is_random_ ? step_ : 0);
}

uint64_t ModelObjective::hash_inputs() const {
  // The cache must follow every edit. Without it, evaluations read the data itself, and a missed edit only misdirects
  // one line search. A sample is enough then, where reading it all could take as long as the evaluation.
  constexpr int64_t kSampleBytes = 256 << 10;
  const int64_t max_bytes = cache_ ? INT64_MAX : kSampleBytes;
  Random hash(0);
  for (const Tensor& weights : frozen_weights_) hash = hash.fork(optim::quick_hash(team(), weights));
  for (const auto& [elements, is_selectable] : fed_) {
    hash = hash.fork(static_cast<uint64_t>(elements.dtype())).fork(elements.is_pixels() ? 1 : 0).fork(elements.size());
    const auto rows = is_selectable ? std::span<const int64_t>(selected_) : std::span<const int64_t>();
    hash = hash.fork(optim::quick_hash(team(), elements, rows, max_bytes));
  }
  for (const int64_t row : selected_) hash = hash.fork(row);
  return hash.bits(0);
}

std::optional<size_t> ModelObjective::output_of(const Value& parameter) const {
  const std::string name = *names_of_parameters(model_, {parameter}).begin();
  const auto found = std::ranges::find(trained_, name, &Value::name);
  if (found == trained_.end()) return std::nullopt;
  return found - trained_.begin();
}

std::string ModelObjective::diagnose() {
  std::string cause = optim::find_non_finite(model_, loss_, trained_, batch(), step_);
  const Value update = evaluated_ != nullptr ? evaluated_->non_finite_update() : Value();
  if (!cause.empty() || !update) return cause;
  return text(message_prefix(update.node().site), "the new value of the state ", state_of(update), " is not finite");
}

Feeds ModelObjective::batch() const {
  return selected_.empty() ? feeds_ : optim::take_rows(loss_.graph(), feeds_, rows(), selected_);
}

}  // namespace plait

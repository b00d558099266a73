#include "plait/graph/program.h"

#include <algorithm>

#include "plait/graph/base/machine.h"
#include "plait/graph/builtins/state.h"
#include "plait/graph/ranks/held_rows.h"
#include "plait/graph/ranks/shard.h"
#include "plait/graph/runtime/pending_updates.h"
#include "plait/graph/runtime/plan_cache.h"

namespace plait {
namespace {

/// Checks a program's outputs, and puts the new values of its states before the streamed ones.
std::vector<Value> plan_outputs(std::vector<Value> outputs, const ProgramOptions& options) {
  if (options.streamed > outputs.size()) {
    fail("a program of ", outputs.size(), " outputs cannot stream ", options.streamed);
  }
  auto place = outputs.end() - static_cast<ptrdiff_t>(options.streamed);
  for (const Value& output : std::span(place, outputs.end())) {
    if (output.type().kind != Kind::real) fail(output, " holds integers, which cannot be streamed");
  }
  for (const Value& update : options.updates) {
    if (!update || !update.is(update_op())) fail(update, " is not an update: see Graph::updates");
    place = std::next(outputs.insert(place, new_value_of(update)));
  }
  return outputs;
}

}  // namespace

struct Program::State {
  State(const Model& model, const std::vector<Value>& outputs, const ProgramOptions& options)
      : binding(outputs, model, options.training),
        plans(model, outputs, options),
        updates(model, options.updates),
        noise(Random(model.options().seed).fork("noise")),
        trains_with_noise(options.training && std::ranges::any_of(ancestors(outputs), is_random)),
        step(options.training ? model.training_step() : 0) {}

  const std::vector<Tensor>& run(std::span<const int64_t> listed) {
    has_run = false;
    updates.give_back(results);
    binding.check(listed);
    const int64_t rows = std::max<int64_t>(listed.empty() ? binding.rows() : std::ssize(listed), 1);
    const Batch batch{.rows = rows, .whole_rows = rows, .listed = listed, .random = noise.fork(step)};
    if (const Tensor* feed = binding.spread_feed()) {
      run_shard(batch, places_of(*feed));
    } else {
      plans.run(planned_rows(rows), std::nullopt, binding, batch, results);
    }
    updates.take_from(results);
    // A run that one rank makes alone must not move its model's step away from that of the others.
    if (trains_with_noise && (binding.spread_feed() != nullptr || !plans.model().options().execution.workers)) {
      plans.model().use_training_step(step);
    }
    ++step;
    has_run = true;
    return results;
  }

  /// Runs on those rows of the batch that this rank holds, and spreads the outputs that have rows.
  void run_shard(Batch batch, std::span<const int64_t> held) {
    const Workers* workers = plans.model().options().execution.workers.get();
    if (workers == nullptr) fail("the feeds are spread among ranks, but the model's Execution::workers is not set");
    // A rank's part of a list varies from step to step. One plan serves them all, and its tiles have room to spare.
    const int64_t even = ceil_div(batch.whole_rows, workers->size());
    const int64_t usual_rows = std::min(batch.whole_rows, even + even / 4);
    const int64_t max_rows = batch.listed.empty() ? std::ssize(held) : batch.whole_rows;
    selected.find(batch.listed, held);
    batch.places = batch.listed.empty() ? held : selected.places;
    batch.listed = selected.rows;
    batch.rows = std::ssize(batch.places);
    plans.run(planned_rows(usual_rows), planned_rows(max_rows), binding, batch, results);

    for (size_t i = 0; i < results.size(); ++i) {
      const Shape& shape = plans.outputs()[i].shape();
      if (!shape.has_rows()) continue;
      const Tensor own = results[i].reshaped({batch.rows, shape.count()});
      results[i] = spread_from(own, {batch.places.begin(), batch.places.end()}, batch.whole_rows)
                       .reshaped(shape.at(batch.whole_rows));
    }
  }

  Binding binding;
  PlanCache plans;
  PendingUpdates updates;
  Random noise;
  bool trains_with_noise;
  int64_t step;
  bool has_run = false;
  std::vector<Tensor> results;
  HeldRows selected;
};

Program::Program(const Model& model, const std::vector<Value>& outputs, const ProgramOptions& options)
    : state_(std::make_unique<State>(model, plan_outputs(outputs, options), options)) {}

Program::Program(Program&& other) noexcept = default;
Program& Program::operator=(Program&& other) noexcept = default;
Program::~Program() = default;

const std::vector<Tensor>& Program::operator()(const Feeds& feeds) & {
  bind(feeds);
  return run();
}

void Program::bind(const Feeds& feeds) { state_->binding.bind(feeds); }

int64_t Program::rows() const { return state_->binding.rows(); }

const std::vector<Tensor>& Program::run() & { return state_->run({}); }

const std::vector<Tensor>& Program::run(std::span<const int64_t> rows) & {
  if (rows.empty()) fail("the list of rows to run on is empty");
  return state_->run(rows);
}

void Program::stream(FunctionRef<void(const Chunk&)> consume) {
  if (!state_->has_run) fail("there is nothing to stream: call run first");
  state_->plans.last_used().stream(consume);
}

void Program::commit() {
  if (!state_->has_run) fail("there is nothing to commit: call run first");
  state_->updates.commit();
}

Value Program::non_finite_update() const { return state_->updates.first_non_finite(); }

int Program::threads_used() const { return state_->has_run ? state_->plans.last_used().plan().threads_used : 0; }

void Program::set_step(int64_t step) { state_->step = step; }

int64_t Program::memory(int64_t rows) const {
  return state_->plans.make(planned_rows(rows)).bytes(std::max<int64_t>(rows, 1));
}

int64_t Program::bytes_held() const { return state_->plans.arena_bytes(); }

std::vector<Tensor> Program::run_and_release(const Feeds& feeds) {
  constexpr int64_t kMaxBytesKept = 32 << 20;
  (*this)(feeds);
  state_->binding.release();
  if (state_->plans.last_used().plan().arena.shared_bytes > kMaxBytesKept) state_->plans.free_arena();
  return std::exchange(state_->results, {});
}

}  // namespace plait

#include "plait/graph/program.h"

#include <algorithm>
#include <list>

#include "plait/graph/base/machine.h"
#include "plait/graph/compiler/passes.h"
#include "plait/graph/ranks/held_rows.h"
#include "plait/graph/ranks/shard.h"
#include "plait/graph/runtime/executor.h"

namespace plait {

struct Program::State {
  Target target_for(int64_t rows) const {
    return {model.precision(), std::max<int64_t>(rows, 1), options.training, model.team().size()};
  }

  Plan plan_for(const Target& target) const {
    return make_plan(outputs, options.streamed, target, model.options().execution);
  }

  /// Moves the executor for a target to the front, making it if need be.
  Executor& executor_for(const Target& target) {
    constexpr size_t kMaxKept = 4;
    const auto found =
        std::ranges::find_if(executors, [&](const Executor& executor) { return executor.plan().target == target; });
    if (found != executors.end()) {
      executors.splice(executors.begin(), executors, found);
    } else {
      if (executors.size() == kMaxKept) executors.pop_back();
      executors.emplace_front(plan_for(target), model, binding);
    }
    return executors.front();
  }

  const std::vector<Tensor>& run(std::span<const int64_t> listed) {
    has_run = false;
    binding.check(listed);
    const int64_t rows = listed.empty() ? binding.rows() : std::ssize(listed);
    if (const Tensor* feed = binding.spread_feed()) {
      run_spread(listed, rows, places_of(*feed));
    } else {
      executor_for(target_for(rows)).run(binding, listed, {}, noise.fork(step), results);
    }
    has_run = true;
    return results;
  }

  /// Runs on those of the batch's `rows` that this worker holds.
  void run_spread(std::span<const int64_t> listed, int64_t rows, std::span<const int64_t> held) {
    const Workers* workers = model.options().execution.workers.get();
    if (workers == nullptr) fail("the feeds are spread among workers, but the model's Execution::workers is not set");
    selected.find(listed, held);
    const std::span<const int64_t> places = listed.empty() ? held : selected.places;
    // A worker's part of a list varies from step to step. One plan serves them all, and its tiles have room to spare.
    const int64_t even = ceil_div(rows, workers->size());
    Target target = target_for(std::min(rows, even + even / 4));
    target.spread = {rows, listed.empty() ? std::max<int64_t>(std::ssize(held), 1) : rows};
    executor_for(target).run(binding, selected.rows, places, noise.fork(step), results);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!outputs[i].shape().has_rows()) continue;
      const Tensor own = results[i].reshaped({target.most_rows(), -1}).slice(0, std::ssize(places));
      results[i] = spread_from(own, {places.begin(), places.end()}, rows).reshaped(outputs[i].shape().at(rows));
    }
  }

  Model model;
  ProgramOptions options;
  Binding binding;
  std::vector<Value> outputs;  // In a graph of our own, so that the user's can grow meanwhile.
  Random noise;
  int64_t step = 0;
  bool has_run = false;
  std::list<Executor> executors;
  std::vector<Tensor> results;
  HeldRows selected;
};

Program::Program(const Model& model, const std::vector<Value>& outputs, const ProgramOptions& options)
    : state_(new State{model, options, Binding(outputs, model), remove_dead_code(outputs),
                       Random(model.options().seed).fork("noise")}) {
  if (options.streamed > outputs.size())
    fail("a program of ", outputs.size(), " outputs cannot stream ", options.streamed);
  for (size_t i = outputs.size() - options.streamed; i < outputs.size(); ++i) {
    if (outputs[i].type().kind != Kind::real) fail(outputs[i], " holds integers, which cannot be streamed");
  }
}

Program::Program(Program&& other) noexcept = default;
Program& Program::operator=(Program&& other) noexcept = default;
Program::~Program() = default;

const std::vector<Tensor>& Program::operator()(const Feeds& feeds) & {
  bind(feeds);
  return run();
}

void Program::bind(const Feeds& feeds) { state_->binding.bind(feeds); }

int64_t Program::rows() const { return state_->binding.rows(); }

const std::vector<Tensor>& Program::run() { return state_->run({}); }

const std::vector<Tensor>& Program::run(std::span<const int64_t> rows) {
  if (rows.empty()) fail("the list of rows to run on is empty");
  return state_->run(rows);
}

void Program::stream(FunctionRef<void(const Chunk&)> consume) {
  if (!state_->has_run) fail("there is nothing to stream: call run first");
  state_->executors.front().stream(consume);
}

int Program::threads_used() const { return state_->has_run ? state_->executors.front().plan().threads_used : 0; }

void Program::set_step(int64_t step) { state_->step = step; }

int64_t Program::memory(int64_t rows) const { return state_->plan_for(state_->target_for(rows)).bytes(); }

int64_t Program::bytes_held() const {
  int64_t bytes = 0;
  for (const Executor& executor : state_->executors) bytes += executor.plan().bytes();
  return bytes;
}

std::vector<Tensor> Program::run_and_release(const Feeds& feeds) {
  constexpr int64_t kMaxBytesKept = 32 << 20;
  (*this)(feeds);
  state_->binding.release();
  if (state_->executors.front().plan().shared_bytes > kMaxBytesKept) state_->executors.pop_front();
  return std::exchange(state_->results, {});
}

}  // namespace plait

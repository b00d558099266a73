#include "plait/graph/program.h"

#include <algorithm>
#include <list>

#include "plait/graph/executor.h"
#include "plait/graph/passes.h"

namespace plait {

struct Program::State {
  Plan plan_for(int64_t rows) const {
    const Target target{model.precision(), std::max<int64_t>(rows, 1), options.training};
    return make_plan(outputs, options.streamed, target, model.options().execution, model.team().size());
  }

  /// Moves the executor for a batch size to the front, making it if need be.
  Executor& executor_for(int64_t rows) {
    constexpr size_t kMostKept = 4;
    const auto found = std::ranges::find(executors, std::max<int64_t>(rows, 1),
                                         [](const Executor& executor) { return executor.plan().target.batch; });
    if (found != executors.end()) {
      executors.splice(executors.begin(), executors, found);
    } else {
      if (executors.size() == kMostKept) executors.pop_back();
      executors.emplace_front(plan_for(rows), model, binding);
    }
    return executors.front();
  }

  const std::vector<Tensor>& run(std::span<const int64_t> listed) {
    has_run = false;
    binding.check(listed);
    executor_for(listed.empty() ? binding.rows() : std::ssize(listed)).run(binding, listed, noise.fork(step), results);
    has_run = true;
    return results;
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

const std::vector<Tensor>& Program::operator()(const Feeds& feeds) {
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

int64_t Program::memory(int64_t rows) const { return state_->plan_for(rows).bytes(); }

std::vector<Tensor> Program::run_and_release(const Feeds& feeds) {
  constexpr int64_t kMostBytesKept = 32 << 20;
  (*this)(feeds);
  state_->binding.release();
  if (state_->executors.front().plan().shared_bytes > kMostBytesKept) state_->executors.pop_front();
  return std::exchange(state_->results, {});
}

}  // namespace plait

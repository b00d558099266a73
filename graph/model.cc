#include "plait/graph/model.h"

#include <algorithm>
#include <atomic>
#include <list>

#include "plait/graph/base/fork_safe_mutex.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/ir/graph_data.h"
#include "plait/graph/ir/subgraph.h"
#include "plait/graph/program.h"

namespace plait {
namespace {

std::vector<Value> joined(std::vector<Value> parameters, const std::vector<Value>& states) {
  parameters.insert(parameters.end(), states.begin(), states.end());
  return parameters;
}

}  // namespace

struct Model::State {
  State(const Graph& source, const ModelOptions& chosen, std::vector<Value> trained, std::vector<Value> updated)
      : graph(source),
        options(chosen),
        parameters(std::move(trained)),
        states(std::move(updated)),
        team(chosen.execution.threads) {
    if (!is_real(options.precision)) fail("a model's precision is float32 or float64, not ", options.precision);
    if (options.execution.tile_rows < 0) fail("a tile cannot have ", options.execution.tile_rows, " rows");
    int64_t size = 0;
    for (const Value& parameter : joined(parameters, states)) {
      if (parameter.shape().batched() && options.rows < 1) {
        fail("the parameter ", parameter, " has a batch axis, so ModelOptions::rows must give the batch size");
      }
      places[parameter.name()] = {parameter, size};
      size = element_count({size + parameter.shape().count(options.rows)});
    }
    weights = Tensor::uninitialized({size}, options.precision);
  }

  Graph graph;
  ModelOptions options;
  std::vector<Value> parameters;
  std::vector<Value> states;
  std::map<std::string, std::pair<Value, int64_t>, std::less<>> places;
  Tensor weights;
  Team team;
  Metadata metadata;
  std::atomic<int64_t> training_step = 0;
};

/// The programs that `eval` has compiled, the most recently used first. Each is lent to one caller at a time, and a
/// caller who finds none compiles another.
class Model::Programs {
 public:
  struct Entry {
    Subgraph subgraph;
    Program program;
    bool is_random = false;
    std::vector<uint64_t> serials;  ///< Identifies the nodes of the last call, which spares comparing subgraphs.
    int64_t bytes = 0;
  };
  using Entries = std::list<Entry>;

  /// Takes out the first entry whose `member` equals `key`. The list is empty if there is none.
  template <class Key>
  Entries borrow(Key Entry::*member, const Key& key) {
    Entries loan;
    const std::lock_guard lock(fork_safe_mutex(this));
    const auto found = std::ranges::find(idle_, key, member);
    if (found != idle_.end()) loan.splice(loan.end(), idle_, found);
    return loan;
  }

  /// Keeps the entry, and as many older ones as fit into `max_bytes` with it.
  void give_back(Entries& loan, int64_t max_bytes) {
    constexpr size_t kMaxPrograms = 64;
    Entries evicted;  // These are destroyed after the lock is released.
    const std::lock_guard lock(fork_safe_mutex(this));
    idle_.splice(idle_.begin(), loan);
    int64_t bytes = 0;
    for (const Entry& entry : idle_) bytes += entry.bytes;
    while (idle_.size() > kMaxPrograms || (idle_.size() > 1 && bytes > max_bytes)) {
      bytes -= idle_.back().bytes;
      evicted.splice(evicted.end(), idle_, std::prev(idle_.end()));
    }
  }

  /// The model counts the steps, so that samples do not depend on which programs it has kept.
  int64_t next_step() { return steps_++; }

 private:
  Entries idle_;
  std::atomic<int64_t> steps_ = 0;
};

Model::Model(const Graph& graph, const ModelOptions& options)
    : state_(std::make_shared<State>(graph, options, graph.parameters(), graph.states())),
      programs_(std::make_shared<Programs>()) {
  GraphData::of(graph).make_fresh_nodes(NodeLifetime::permanent);
  for (const Value& parameter : joined(parameters(), states())) {
    const Initializer& initializer = parameter.node().initializer;
    try {
      (initializer ? initializer : init::zeros)((*this)[parameter], Random(options.seed).fork(parameter.name()));
    } catch (const Error& error) {
      fail(message_prefix(parameter.node().site), is_state(parameter) ? "state " : "parameter ", parameter.name(), ": ",
           error.what());
    }
  }
}

Graph Model::graph() const { return state_->graph; }
const ModelOptions& Model::options() const { return state_->options; }
Team& Model::team() const { return state_->team; }
Metadata& Model::metadata() const { return state_->metadata; }
const std::vector<Value>& Model::parameters() const { return state_->parameters; }
const std::vector<Value>& Model::states() const { return state_->states; }
const Tensor& Model::weights() const { return state_->weights; }

int64_t Model::offset(const Value& parameter) const {
  if (!parameter.is(parameter_op())) fail(parameter, " is not a parameter");
  const auto found = state_->places.find(parameter.name());
  if (found == state_->places.end() || found->second.first.shape() != parameter.shape()) {
    fail("the model has no parameter ", parameter, ": it holds those that its graph had when it was made");
  }
  return found->second.second;
}

Tensor Model::operator[](const Value& parameter) const {
  const int64_t begin = offset(parameter);
  const Dims dims = parameter.shape().at(options().rows);
  return weights().slice(begin, begin + element_count(dims)).reshaped(dims);
}

Tensor Model::operator[](std::string_view name) const { return (*this)[state_->graph[name]]; }

void Model::set(const Value& parameter, const Tensor& values) {
  const Tensor stored = (*this)[parameter];
  if (values.dims() != stored.dims() || !values.defined()) {
    fail("the parameter ", parameter, " cannot be set from a tensor of sizes ", to_string(values.dims()));
  }
  stored.copy_from(values);
}

Tensor Model::eval(const Value& value, const Feeds& feeds) const { return std::move(eval({value}, feeds).front()); }

std::vector<Tensor> Model::eval(const std::vector<Value>& values, const Feeds& feeds) const {
  std::vector<uint64_t> serials;
  for (const Value& value : values) {
    GraphData& graph = GraphData::of(value.graph());
    const NodeEntry& entry = GraphData::entry_of(value);
    if (entry.is(NodeLifetime::fresh)) graph.make_fresh_nodes(NodeLifetime::temporary);
    serials.push_back(entry.serial);
  }
  Programs::Entries loan = programs_->borrow(&Programs::Entry::serials, serials);
  if (loan.empty()) {
    Subgraph subgraph(values);
    loan = programs_->borrow(&Programs::Entry::subgraph, subgraph);
    if (loan.empty()) {
      Model without_programs = *this;  // Otherwise the model and its programs would keep each other alive.
      without_programs.programs_ = nullptr;
      Program program(without_programs, subgraph.build());
      const bool is_random = std::ranges::any_of(ancestors(values), plait::is_random);
      loan.push_back({std::move(subgraph), std::move(program), is_random});
    }
    loan.front().serials = std::move(serials);
  }
  Programs::Entry& entry = loan.front();
  if (entry.is_random) entry.program.set_step(programs_->next_step());
  std::vector<Tensor> results = entry.program.run_and_release(feeds);
  entry.bytes = entry.program.bytes_held();
  programs_->give_back(loan, options().execution.memory_budget);
  return results;
}

int64_t Model::training_step() const { return state_->training_step; }

void Model::set_training_step(int64_t step) const {
  if (step < 0 || step > kMaxTrainingStep) fail("a model's training step cannot be ", step);
  state_->training_step = step;
}

void Model::use_training_step(int64_t step) const {
  for (int64_t next = training_step(); next <= step && step < kMaxTrainingStep;) {
    if (state_->training_step.compare_exchange_weak(next, step + 1)) return;
  }
}

Model Model::clone(const ModelOptions& options) const {
  Model copy = *this;
  ModelOptions same_rows = options;
  same_rows.rows = state_->options.rows;
  copy.state_ = std::make_shared<State>(state_->graph, same_rows, parameters(), states());
  copy.programs_ = std::make_shared<Programs>();
  copy.weights().copy_from(weights());
  copy.metadata() = metadata();
  copy.set_training_step(training_step());
  return copy;
}

void share_weights_with_graph(const Model& model) {
  for (const Value& parameter : joined(model.parameters(), model.states())) {
    GraphData::entry_of(parameter).node.initializer = init::from(model[parameter]);
  }
}

}  // namespace plait

#include "plait/graph/model.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/program.h"

namespace plait {

struct Model::State {
  State(const Graph& source, const ModelOptions& chosen, std::vector<Value> stored)
      : graph(source), options(chosen), parameters(std::move(stored)), team(chosen.execution.threads) {
    if (!is_real(options.precision)) fail("a model's precision is float32 or float64, not ", options.precision);
    if (options.execution.tile_rows < 0) fail("a tile cannot have ", options.execution.tile_rows, " rows");
    int64_t size = 0;
    for (const Value& parameter : parameters) {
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
  std::map<std::string, std::pair<Value, int64_t>, std::less<>> places;
  Tensor weights;
  Team team;
  Metadata metadata;
};

/// The programs that `eval` has compiled. Each is lent to one caller at a time, and those who find none compile
/// another.
class Model::Programs {
 public:
  using Entries = std::list<std::pair<std::vector<Value>, Program>>;

  /// A list of one program, or of none.
  Entries borrow(const std::vector<Value>& values) {
    const std::lock_guard lock(mutex_);
    Entries loan;
    const auto found = std::ranges::find(idle_, values, &Entries::value_type::first);
    if (found != idle_.end()) loan.splice(loan.end(), idle_, found);
    return loan;
  }

  void give_back(Entries& loan) {
    constexpr size_t kMaxKept = 64;
    const std::lock_guard lock(mutex_);
    idle_.splice(idle_.begin(), loan);
    if (idle_.size() > kMaxKept) idle_.pop_back();
  }

 private:
  std::mutex mutex_;
  Entries idle_;
};

Model::Model(const Graph& graph, const ModelOptions& options)
    : state_(std::make_shared<State>(graph, options, graph.parameters())), programs_(std::make_shared<Programs>()) {
  for (const Value& parameter : parameters()) {
    const Initializer& initializer = parameter.node().initializer;
    try {
      (initializer ? initializer : init::zeros)((*this)[parameter], Random(options.seed).fork(parameter.name()));
    } catch (const Error& error) {
      fail(message_prefix(parameter.node().site), "parameter ", parameter.name(), ": ", error.what());
    }
  }
}

Graph Model::graph() const { return state_->graph; }
const ModelOptions& Model::options() const { return state_->options; }
Team& Model::team() const { return state_->team; }
Metadata& Model::metadata() const { return state_->metadata; }
const std::vector<Value>& Model::parameters() const { return state_->parameters; }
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
  Programs::Entries loan = programs_->borrow(values);
  if (loan.empty()) {
    Model without_programs = *this;  // Or the model and its programs would keep each other alive.
    without_programs.programs_ = nullptr;
    loan.emplace_back(values, Program(without_programs, values));
  }
  std::vector<Tensor> results = loan.front().second.run_and_release(feeds);
  programs_->give_back(loan);
  return results;
}

Model Model::clone(const ModelOptions& options) const {
  Model copy = *this;
  ModelOptions same_rows = options;
  same_rows.rows = state_->options.rows;
  copy.state_ = std::make_shared<State>(state_->graph, same_rows, parameters());
  copy.programs_ = std::make_shared<Programs>();
  copy.weights().copy_from(weights());
  copy.metadata() = metadata();
  return copy;
}

}  // namespace plait

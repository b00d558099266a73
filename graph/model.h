#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plait/graph/base/team.h"
#include "plait/graph/execution.h"
#include "plait/graph/graph.h"
#include "plait/graph/ir/feeds.h"
#include "plait/graph/workers.h"

namespace plait {

struct ModelOptions {
  uint64_t seed = 1;  ///< Decides the first weights, dropout and shuffling.
  DType precision = DType::float32;
  int64_t rows = 0;  ///< The batch size, needed only when a parameter has a batch axis.
  Execution execution;
};

/// Text that is saved with a model, such as the names of its classes.
using Metadata = std::map<std::string, std::vector<std::string>>;

/// A graph and the values of its parameters. A Model is a handle: copies share their weights, and `clone` makes new
/// ones. Any number of threads may call `eval` at once, while none changes the weights.
class Model {
 public:
  /// Initializes each parameter and state that the graph has now, from the seed and its name.
  explicit Model(const Graph& graph, const ModelOptions& options = {});

  Graph graph() const;
  const ModelOptions& options() const;
  DType precision() const { return options().precision; }
  Team& team() const;
  Metadata& metadata() const;

  /// The parameters, in the order in which they lie in `weights`.
  const std::vector<Value>& parameters() const;
  /// The states, which lie in `weights` after the parameters. All that follows takes a state as it does a parameter.
  const std::vector<Value>& states() const;
  /// All parameters and states as one flat vector, with no gaps. Writing to it changes the model.
  const Tensor& weights() const;
  /// Where a parameter starts in `weights`. Parameters are matched by name, so one from a copy of the graph will do.
  int64_t offset(const Value& parameter) const;

  /// A parameter's part of `weights`, in its own shape. Writing to it changes the model.
  Tensor operator[](const Value& parameter) const;
  Tensor operator[](std::string_view name) const;
  /// Copies `values` into a parameter, checking their sizes.
  void set(const Value& parameter, const Tensor& values);

  /// Computes values for inference, without dropout. The program is compiled at the first call, and kept for later
  /// calls with the same values or an equal expression. Nodes that were built for the call, as in `eval(mean(h))`,
  /// leave the graph when their last Value is gone, unless they were named or their id was asked for.
  /// Each call draws new samples, in a sequence that the seed decides. A clone starts that sequence again.
  Tensor eval(const Value& value, const Feeds& feeds = {}) const;
  std::vector<Tensor> eval(const std::vector<Value>& values, const Feeds& feeds = {}) const;
  std::vector<Tensor> eval(std::initializer_list<Value> values, const Feeds& feeds = {}) const {
    return eval(std::vector<Value>(values), feeds);
  }

  /// The step at which new training starts to draw noise and batches. Training moves it past the steps that it has
  /// used, so that `minimize`, a ModelObjective or a training Program does not repeat the one before it.
  int64_t training_step() const;
  /// To repeat a run, give the model its old weights and its old step.
  void set_training_step(int64_t step) const;
  /// Moves `training_step` past `step`, unless it is there already or `step` is too large to count on from.
  void use_training_step(int64_t step) const;
  static constexpr int64_t kMaxTrainingStep = int64_t{1} << 60;

  /// A model of the same graph with a copy of the weights, the metadata and the training step, in another precision if
  /// so asked.
  Model clone(const ModelOptions& options) const;
  Model clone() const { return clone(options()); }

 private:
  struct State;
  class Programs;

  std::shared_ptr<State> state_;
  std::shared_ptr<Programs> programs_;  // These are not in the state, because each program holds the state.
};

/// Makes each parameter's initializer read the model's own weights, so that new models of the graph start at the
/// weights that this one has by then. For a graph that was read from a file, that frees the copies in `init::from`.
void share_weights_with_graph(const Model& model);

}  // namespace plait

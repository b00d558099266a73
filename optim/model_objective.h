#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plait/graph/program.h"
#include "plait/optim/objective.h"

namespace plait {

namespace optim {
class FrozenCache;
}

/// Values may belong to the model's graph or to a copy of it.
struct ObjectiveOptions {
  Value loss;                  ///< By default, the one that the model's graph marks.
  std::vector<Value> trained;  ///< By default, every parameter that the loss depends on.
  std::vector<Value> frozen;   ///< Parameters to leave out of those.
  /// Computes costly values that no trained parameter affects once for each `bind` or `select`. It pays when a batch is
  /// evaluated many times, as by L-BFGS and CG. After changing a frozen parameter or the data, bind again.
  bool cache_frozen = false;
};

/// A model's loss and its gradient, compiled for training. The model's graph is left as it is.
class ModelObjective : public Objective {
 public:
  explicit ModelObjective(Model model, const ObjectiveOptions& options = {});
  ~ModelObjective() override;

  /// Keeps the feeds for the next evaluations, and selects all their rows. It compiles nothing.
  void bind(const Feeds& feeds);
  /// The rows of the bound feeds.
  int64_t rows() const { return program_.rows(); }
  /// Limits the next evaluations to these rows of the bound feeds.
  void select(std::span<const int64_t> rows);

  const Model& model() const { return model_; }
  /// The parameters that are trained, in the order of the model's weights.
  const std::vector<Value>& trained() const { return trained_; }

  /// The model's own weights, from the first trained parameter to the end of the last.
  const Tensor& point() const override { return point_; }
  Team& team() const override { return model_.team(); }
  double evaluate() override;
  /// Parameters with fewer than two axes count as biases.
  void stream_gradient(FunctionRef<void(const GradientPiece&)> consume) override;
  void set_step(int64_t step) override { step_ = step; }
  /// Names the first op that gives a non-finite value, and the line that built it.
  std::string diagnose() override;

 private:
  struct Slot {
    int64_t offset;
    bool is_bias;
  };

  /// The bound feeds, cut to the selected rows.
  Feeds batch() const;

  Model model_;
  Value loss_;
  std::vector<Value> trained_;
  std::vector<Slot> slots_;
  Tensor point_;
  Program program_;
  std::unique_ptr<optim::FrozenCache> cache_;
  bool cache_filled_ = false;
  Program* evaluated_ = nullptr;  ///< The one that holds a gradient to stream.

  Feeds feeds_;
  std::vector<int64_t> selected_;  ///< Empty for all rows.
  int64_t step_ = 0;
};

}  // namespace plait

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plait/graph/program.h"
#include "plait/optim/objective.h"

namespace plait {

namespace optim {
class FrozenCache;
class SparseGradient;
class SparseGradients;
}  // namespace optim

/// The values may belong to the model's graph or to a copy of it.
struct ObjectiveOptions {
  Value loss;                  ///< By default, the one that the model's graph marks.
  std::vector<Value> trained;  ///< By default, every parameter that the loss depends on.
  std::vector<Value> frozen;   ///< Parameters to leave out of those, and states not to update.
  /// Keeps costly values that no trained parameter affects, until the batch or a frozen parameter changes. That pays
  /// when a batch is evaluated many times, as by L-BFGS and CG.
  bool cache_frozen = false;
};

/// A model's loss and its gradient, compiled for training. The model's graph is left as it is.
///
/// Each evaluation draws new dropout masks. Only the steppers that compare losses keep them, until the batch changes.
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
  const Value& loss() const { return loss_; }
  /// The parameters that are trained, in the order of the model's weights.
  const std::vector<Value>& trained() const { return trained_; }

  /// The model's own weights, from the first trained parameter to the end of the last.
  const Tensor& point() const override { return point_; }
  Team& team() const override { return model_.team(); }
  /// The loss counts as NaN if the new value of a state is not finite.
  double evaluate() override;
  void stream_gradient(FunctionRef<void(const GradientPiece&)> consume) override;
  double evaluate_sparsely(bool decays) override;
  std::span<const SparseTable> sparse_tables() const override;
  /// After a line search on all rows, running statistics become those of the rows, and keep nothing of earlier steps.
  bool commit() override;
  void set_step(int64_t step) override;
  int64_t step() const override { return step_; }
  void advance_step() override;
  /// Names the first op that gives a non-finite value, and the line that built it.
  std::string diagnose() override;
  /// Hashes the frozen parameters and the selected rows, or a sample of them. All ranks must call it together.
  uint64_t fingerprint() override;
  std::optional<size_t> output_of(const Value& parameter) const override;

 private:
  /// Where a trained parameter lies in the point.
  struct Slot {
    int64_t offset;
    bool is_decayed;
  };

  /// A state that is a moving average of a statistic of the batch.
  struct RunningStatistic {
    Tensor stored;
    double share;  ///< The weight that one commit gives to the new values.
  };

  /// This rank's part of a feed that the loss reads.
  struct FedTensor {
    Tensor elements;
    bool is_selectable;  ///< Whether `selected_` lists rows of `elements`.
  };

  /// The bound feeds, cut to the selected rows.
  Feeds batch() const;
  int64_t batch_size() const;
  /// Evaluates by this program, on the listed rows or, if there are none, on all. It returns the program's outputs.
  const std::vector<Tensor>& run(Program& program, std::span<const int64_t> rows);
  /// The loss among the outputs of the last evaluation, or NaN if the new value of a state is not finite.
  double checked_loss(const std::vector<Tensor>& outputs) const;
  uint64_t hash_inputs() const;

  Model model_;
  Value loss_;
  std::vector<Value> inputs_;  ///< The inputs that the loss reads.
  bool is_random_;
  std::vector<Value> trained_;
  std::vector<Value> updates_;
  bool reads_updated_state_ = false;
  std::vector<RunningStatistic> running_statistics_;
  std::vector<Slot> slots_;
  std::vector<Tensor> frozen_weights_;  ///< The frozen parameters and the states that the loss reads.
  Tensor point_;
  Program program_;
  std::unique_ptr<optim::FrozenCache> cache_;
  bool cache_filled_ = false;
  Program* evaluated_ = nullptr;  ///< The program that holds the last evaluation's gradient.
  std::unique_ptr<optim::SparseGradients> sparse_gradients_;  ///< It is made for the first sparse evaluation.
  optim::SparseGradient* sparse_ = nullptr;  ///< The owner of that program, if the evaluation was sparse.

  Feeds feeds_;
  std::vector<FedTensor> fed_;
  std::vector<int64_t> selected_;  ///< It is empty when all rows are selected.
  std::optional<uint64_t> last_hash_;
  int64_t step_ = model_.training_step();
  bool step_used_ = false;
};

}  // namespace plait

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plait/graph/base/team.h"
#include "plait/graph/program.h"

namespace plait {

namespace optim {
class Hold;
}

/// A chunk of an objective's gradient. Its `begin` counts from the start of the point, not of one parameter.
struct GradientPiece : Chunk {
  bool is_decayed = true;  ///< Whether weight decay applies to these weights.
  bool is_shared = false;  ///< Whether several threads read these weights in an evaluation.
};

/// A table in the point, of which a gradient covers only some rows. It is zero in the others.
struct SparseTable {
  int64_t begin;  ///< Where the table starts in the point.
  int64_t rows;
  int64_t width;
  std::vector<int64_t> used_rows;
};

/// What an optimizer sees: one flat vector (the point), which it moves in place, and the loss and its gradient there.
class Objective {
 public:
  Objective() = default;
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;
  virtual ~Objective() = default;

  /// The point holds float32 or float64. It is the same memory for the objective's whole life.
  virtual const Tensor& point() const = 0;
  virtual Team& team() const = 0;

  /// Computes the loss and the gradient at the point, and returns the loss.
  virtual double evaluate() = 0;
  /// Hands the last evaluation's gradient to `consume`, from several threads. Elements that no piece covers are frozen.
  /// `consume` may move its piece of the point. The same gradient can be streamed again until the next evaluation.
  virtual void stream_gradient(FunctionRef<void(const GradientPiece&)> consume) = 0;

  /// Like `evaluate`, for an update that leaves a weight alone where its gradient is zero. The pieces may then leave
  /// out the rows of a table that were not looked up. `decays` says that the update does move all decayed weights.
  virtual double evaluate_sparsely(bool /*decays*/) { return evaluate(); }
  /// The tables of which the last evaluation left rows out, in the order of the point.
  virtual std::span<const SparseTable> sparse_tables() const { return {}; }

  /// The memory that `commit` writes, such as running statistics. It is saved and rolled back with the point, and is
  /// not defined if there is none.
  const Tensor& state() const { return state_; }
  /// Accepts the last evaluation as a step, and updates the state from it. Returns whether that changes the loss.
  virtual bool commit() { return false; }

  /// Sets the training step, which decides the random numbers of the next evaluation.
  virtual void set_step(int64_t /*step*/) {}
  virtual int64_t step() const { return 0; }
  /// Moves on to the next step's random numbers, unless no evaluation has used the present ones.
  virtual void advance_step() {}
  /// Says in one line what is not finite at the point. The line is empty if the loss and the gradient are finite.
  virtual std::string diagnose() = 0;

  /// A hash of what the loss depends on besides the point, such as the data. A stepper that remembers a gradient starts
  /// afresh when the hash changes. It finds a change that the hash misses once its line search fails.
  virtual uint64_t fingerprint() { return 0; }

  /// The `output` of the pieces of a parameter's gradient, or nothing if it is not trained. Throws for any value that
  /// is not a parameter of the objective's model.
  virtual std::optional<size_t> output_of(const Value& parameter) const;

  /// Like `evaluate`, and writes the gradient into a tensor like the point, leaving the frozen elements as they are.
  double evaluate_into(const Tensor& gradient);

 protected:
  /// Whether a Hold exists for this objective.
  bool is_held() const { return holds_ > 0; }

  Tensor state_;

 private:
  friend class optim::Hold;

  int holds_ = 0;
};

/// An objective from a plain function, which returns the loss at `point` and fills `gradient`.
class FunctionObjective : public Objective {
 public:
  using Function = std::function<double(const Tensor& point, const Tensor& gradient)>;

  /// Optimizers move `point` itself, on `threads` threads.
  FunctionObjective(Function function, Tensor point, int threads = 1);

  const Tensor& point() const override { return point_; }
  Team& team() const override { return team_; }
  double evaluate() override { return function_(point_, gradient_); }
  void stream_gradient(FunctionRef<void(const GradientPiece&)> consume) override;
  std::string diagnose() override;

 private:
  Function function_;
  Tensor point_;
  Tensor gradient_;
  mutable Team team_;
};

}  // namespace plait

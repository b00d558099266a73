#pragma once

#include <functional>
#include <string>

#include "plait/graph/base/team.h"
#include "plait/graph/tensor.h"

namespace plait {

/// A stretch of a gradient, small enough to be in the first-level cache.
struct GradientPiece {
  int64_t begin;  ///< The position of its first element in the objective's point.
  int64_t count;
  const void* data;        ///< In the point's type.
  int part;                ///< Below the team's size. Pieces of one part come one after another, in a repeatable order.
  bool is_bias;            ///< Whether weight decay spares it.
  bool is_shared = false;  ///< Whether several threads read the point in an evaluation.
};

/// What an optimizer sees: one flat vector, which it moves in place, and the loss and its gradient there.
class Objective {
 public:
  Objective() = default;
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;
  virtual ~Objective() = default;

  /// Float32 or float64. It is the same memory for the objective's whole life.
  virtual const Tensor& point() const = 0;
  virtual Team& team() const = 0;

  /// Computes the loss and the gradient at the point, and returns the loss.
  virtual double evaluate() = 0;
  /// Once after `evaluate`, hands the gradient to `consume`, from several threads. `consume` may move its stretch of
  /// the point. Elements that no piece covers are frozen.
  virtual void stream_gradient(FunctionRef<void(const GradientPiece&)> consume) = 0;

  /// Sets the training step, which decides the random numbers of the next evaluations.
  virtual void set_step(int64_t /*step*/) {}
  /// One line on what is not finite at the point; empty if the loss and the gradient are finite.
  virtual std::string diagnose() = 0;

  /// Like `evaluate`, and writes the gradient into a tensor like the point, leaving the frozen elements as they are.
  double evaluate_into(const Tensor& gradient);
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

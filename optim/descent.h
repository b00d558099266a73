#pragma once

#include <optional>

#include "plait/optim/full_batch.h"

namespace plait::optim {

/// A method that chooses a direction and searches along it. When its own direction leads nowhere, it forgets what it
/// has learned and tries steepest descent, before it gives up.
class Descent : public FullBatchStepper {
 public:
  bool step() final;

 protected:
  /// A direction, as a sum that is computed on the way to the first trial.
  struct Aim {
    std::span<const Term> terms;
    double slope;  ///< Its product with the gradient.
    double first_step;
  };

  /// A step that was taken.
  struct Move {
    double step;
    double old_slope;
    double old_squared_norm;
    Measurement reached;
    const Tensor& old_gradient;
  };

  Descent(Objective& objective, std::string method, double tolerance, double flatness, size_t sum_count = 4);

  /// Nothing while nothing is learned.
  virtual std::optional<Aim> aim() = 0;
  virtual void learn(const Move& move) = 0;

  Tensor direction_;

 private:
  /// Searches along a direction. If it finds no step, the point is left at the last trial, and `last_` describes that.
  bool advance(const Aim& aim);
  void set_out(const Aim& aim);
  void go_to(double step);

  double tolerance_;
  double flatness_;
  Tensor best_gradient_;
  Measurement last_;
  double last_step_ = 0;
};

}  // namespace plait::optim

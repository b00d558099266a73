#pragma once

#include <optional>

#include "plait/optim/steppers/full_batch.h"

namespace plait::optim {

/// A method that chooses a direction and searches along it. If that finds no lower loss, it forgets its history and
/// tries steepest descent before it gives up.
class Descent : public FullBatchStepper {
 protected:
  /// A search direction, as a linear combination. It is summed in the same pass that moves to the first trial.
  struct Direction {
    std::span<const Term> terms;
    double slope;  ///< The direction's dot product with the gradient.
    double first_length;
  };

  /// A step that was taken.
  struct Move {
    double length;
    double old_slope;
    double old_squared_norm;
    Measurement reached;
    const Tensor& old_gradient;
  };

  Descent(Objective& objective, std::string method, double tolerance, double wolfe_c2, size_t sum_count = 4);

  /// Returns no direction while the method has no history to compute one from.
  virtual std::optional<Direction> choose_direction() = 0;
  /// Adds a step to the history.
  virtual void learn(const Move& move) = 0;

  Tensor direction_;
  double element_tolerance_ = 0;

 private:
  bool search() final;
  bool elements_are_within_tolerance() const;
  /// Runs a line search. If that fails, the point is left at the last trial, which `last_` describes.
  bool search_along(const Direction& direction);
  /// Computes `direction_`, saves the point in `origin_`, and moves to the first trial.
  void begin_line(const Direction& direction);
  void move_along_line(double length);

  double tolerance_;
  double wolfe_c2_;
  Tensor best_gradient_;
  Measurement last_;
  double last_length_ = 0;
};

}  // namespace plait::optim

#pragma once

#include <cmath>

#include "plait/optim/ledger.h"
#include "plait/optim/stepper.h"
#include "plait/optim/vector_pass.h"

namespace plait::optim {

/// What the methods share that compare losses: they know the loss and the gradient at their point, try other points
/// from there, and move only to a better one.
class FullBatchStepper : public Stepper {
 public:
  void restart() final;
  void list_state(Ledger& ledger) final;

 protected:
  /// The loss at a point that was tried, and the products of the gradient g there.
  struct Measurement {
    double loss = 0;
    double squared_norm = 0;  ///< g·g
    double slope = 0;         ///< g·direction
    double overlap = 0;       ///< g·`gradient_`

    bool finite() const { return std::isfinite(loss) && std::isfinite(squared_norm); }
  };

  FullBatchStepper(Objective& objective, std::string method, size_t sum_count = 4);

  /// Drops what was learned from earlier steps.
  virtual void forget() = 0;
  virtual void list_learned(Ledger& ledger) = 0;

  /// Measures the point, and makes it the current one if all is finite.
  bool start();
  /// Evaluates the objective at its point, into `trial_gradient_`.
  Measurement measure(const Tensor& direction);
  /// Counts a step to a measured point, whose gradient is in `gradient`. That gets the old `gradient_` in exchange.
  void accept(const Measurement& measured, Tensor& gradient);
  /// Ends a failed search by going back to `origin_`. Returns false.
  bool give_up(const Measurement& last);

  /// A change of the current loss that rounding hides.
  double resolution() const;

  const Tensor& point_;
  VectorPass pass_;
  Tensor origin_;  ///< The current point, while others are tried.
  Tensor gradient_;
  Tensor trial_gradient_;
  double squared_norm_ = 0;
  bool started_ = false;

 private:
  std::string method_;
};

}  // namespace plait::optim

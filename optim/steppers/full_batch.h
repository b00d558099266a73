#pragma once

#include <cmath>

#include "plait/optim/checkpoint/serializer.h"
#include "plait/optim/stepper.h"
#include "plait/optim/vectors/vector_pass.h"

namespace plait::optim {

/// The base of the methods that compare losses. They remember the loss and the gradient at their point, try other
/// points from there, and move only to a better one.
class FullBatchStepper : public Stepper {
 public:
  void restart() final;
  void serialize(Serializer& serializer) final;

 protected:
  /// The loss at a point that was tried, and the products of the gradient g there.
  struct Measurement {
    double loss = 0;
    double squared_norm = 0;  ///< g·g
    double slope = 0;         ///< g·direction
    double overlap = 0;       ///< g·`gradient_`
    int64_t evaluation = 0;   ///< The count of evaluations after this one.

    bool finite() const { return std::isfinite(loss) && std::isfinite(squared_norm); }
  };

  FullBatchStepper(Objective& objective, std::string method, size_t sum_count = 4);

  /// Looks for a better point, starting from the remembered loss and gradient, and returns whether it moved.
  virtual bool search() = 0;
  /// Drops what was learned from earlier steps.
  virtual void forget() = 0;
  virtual void serialize_history(Serializer& serializer) = 0;

  /// Measures the point, and makes it the current one if all is finite.
  virtual bool start();
  /// Evaluates the objective at its point, into `trial_gradient_`.
  Measurement measure(const Tensor& direction);
  /// Counts a step to a measured point. It swaps that point's `gradient` with `gradient_`.
  void accept(const Measurement& measured, Tensor& gradient);
  /// Ends a failed search by going back to `origin_`, and returns false.
  bool give_up(const Measurement& last);

  /// A change of the current loss that rounding hides.
  double resolution() const;

  const Tensor& point_;
  VectorPass pass_;
  Tensor origin_;  ///< The current point, while others are tried.
  Tensor gradient_;
  Tensor trial_gradient_;
  double squared_norm_ = 0;

 private:
  bool take_step() final;
  /// Evaluates again, and returns whether the loss or the gradient differs from the remembered one.
  bool has_changed();
  uint64_t with_point(uint64_t fingerprint) const;
  double epsilon() const;

  std::string method_;
  bool started_ = false;
  bool just_restored_ = false;
  uint64_t last_hash_ = 0;  ///< The hash of the objective and the point after the last step.
};

}  // namespace plait::optim

#pragma once

#include <atomic>
#include <optional>

#include "plait/optim/checkpoint/serializer.h"
#include "plait/optim/range.h"
#include "plait/optim/stepper.h"
#include "plait/optim/vectors/kernels.h"

namespace plait::optim {

/// The base of SGD and Adam, which update the point after every evaluation.
///
/// The update overwrites the point in the same pass that adds up the threads' gradients, so it cannot be undone. The
/// stepper therefore reads the gradient once beforehand, and skips a batch that would spoil the weights. For an update
/// that overflows all the same, it keeps a snapshot of the point and the moments, which it renews now and then.
class StochasticStepper : public Stepper {
 public:
  void restart() final;
  void serialize(Serializer& serializer) final;

  /// Saves the extra read of the gradient. This is for a caller that can repeat the steps since the snapshot.
  void skip_gradient_check() { checks_gradient_ = false; }
  /// Goes back to the snapshot, whose weights gave a finite loss. It returns false if there is none yet.
  bool roll_back();

 protected:
  template <class Settings>
  StochasticStepper(Objective& objective, const Settings& method, int64_t steps_per_epoch, int moment_count)
      : Stepper(objective),
        weight_decay_(kNotNegative.check(Setting{"weight_decay"}, method.weight_decay)),
        rate_(method.rate),
        epochs_(method.epochs),
        steps_per_epoch_(kAtLeastOne.check("the steps of an epoch", steps_per_epoch)) {
    allocate_state(moment_count);
  }

  /// The largest element of a gradient that `update` can take without overflow, where `max_real` is the largest number.
  virtual double max_gradient(double max_real, double rate) const = 0;
  /// Returns whether the new point is finite.
  virtual bool update(double rate) = 0;
  virtual void serialize_settings(Serializer& serializer) = 0;

  /// Streams the gradient, and returns whether `consume` returned true for every piece.
  template <class Consume>
  bool all_pieces(const Consume& consume) {
    std::atomic<bool> all = true;
    objective_.stream_gradient([&](const GradientPiece& piece) {
      if (!consume(piece)) all = false;
    });
    return all;
  }

  std::vector<Tensor> moments_;
  double weight_decay_;
  int64_t restart_step_ = 0;

 private:
  void allocate_state(int moment_count);
  bool take_step() final;
  bool gradient_is_usable(double rate);
  void take_snapshot();

  Rate rate_;
  int64_t epochs_;
  int64_t steps_per_epoch_;
  bool checks_gradient_ = true;
  Tensor point_snapshot_;
  std::vector<Tensor> moment_snapshots_;
  std::optional<int64_t> snapshot_step_;
};

std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Sgd& method, int64_t steps_per_epoch);
std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Adam& method, int64_t steps_per_epoch);

}  // namespace plait::optim

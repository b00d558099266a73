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
/// For speed, the update overwrites the point in the one pass that adds up the threads' gradients. So when it meets a
/// bad element of the gradient, it has already moved other weights, and the stepper runs its formula backwards. For
/// weights that have overflowed, the stepper keeps a snapshot of the point and the moments, renewed now and then.
class StochasticStepper : public Stepper {
 public:
  void restart() final;
  void serialize(Serializer& serializer) final;

  /// Goes back to the snapshot, whose weights gave a finite loss. It returns false if there is none yet.
  bool roll_back();

 protected:
  template <class Settings>
  StochasticStepper(Objective& objective, const Settings& method, int64_t steps_per_epoch, int moment_count,
                    double max_gradient)
      : Stepper(objective),
        max_gradient_(max_gradient),
        weight_decay_(kNotNegative.check(Setting{"weight_decay"}, method.weight_decay)),
        rate_(method.rate),
        epochs_(method.epochs),
        steps_per_epoch_(kAtLeastOne.check("the steps of an epoch", steps_per_epoch)) {
    allocate_state(moment_count);
  }

  /// Moves the point and the moments. If that fails, it returns the result of `undo_update`.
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

  /// Takes back a failed update, notes its cause, and returns false. `decrease(i)` is what the update subtracted from
  /// weight i, and `restore_moments(i, slope)` takes back what it added to that weight's moments for this slope.
  bool undo_update(FunctionRef<double(int64_t)> decrease, FunctionRef<void(int64_t, double)> restore_moments);

  std::vector<Tensor> moments_;
  double max_gradient_;  ///< The largest element of a gradient that the update can take, exact in the point's type.
  double weight_decay_;
  int64_t restart_step_ = 0;

 private:
  void allocate_state(int moment_count);
  bool take_step() final;
  double evaluate();
  /// After a loss that is not finite, tells ruined weights from a bad batch.
  bool weights_are_ruined(bool failed_before);
  void take_snapshot();

  Rate rate_;
  int64_t epochs_;
  int64_t steps_per_epoch_;
  Tensor point_snapshot_;
  std::vector<Tensor> moment_snapshots_;
  std::optional<int64_t> snapshot_step_;
};

std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Sgd& method, int64_t steps_per_epoch);
std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Adam& method, int64_t steps_per_epoch);

}  // namespace plait::optim

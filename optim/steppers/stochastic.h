#pragma once

#include <atomic>
#include <optional>

#include "plait/optim/checkpoint/serializer.h"
#include "plait/optim/range.h"
#include "plait/optim/stepper.h"
#include "plait/optim/steppers/parameter_rates.h"
#include "plait/optim/steppers/point_snapshot.h"
#include "plait/optim/vectors/vector_pass.h"

namespace plait::optim {

/// The base of SGD and Adam, which update the point after every evaluation.
///
/// For speed, the update overwrites the point in the one pass that adds up the threads' gradients. So when it meets a
/// bad element of the gradient, it has already moved other weights, and the stepper runs its formula backwards. For
/// weights that have overflowed, the stepper keeps a snapshot of the point and the moments, renewed now and then.
class StochasticStepper : public Stepper {
 public:
  void restart() final;
  void adjust(const Adjustment& adjustment, const std::vector<Value>& parameters) final;
  std::span<const Tensor> moments() const final { return moments_; }
  void serialize(Serializer& serializer) final;

  /// Goes back to the snapshot, whose weights gave a finite loss. It returns false if there is none yet.
  bool roll_back();
  /// Computes the loss and the gradient as the next step would, and returns the loss.
  double evaluate();
  /// Why the last failed step failed.
  const std::string& cause() const { return cause_; }
  /// The end of a divergence's message, if the weights have gone back from those after `steps` steps.
  std::string note_on_weights(int64_t steps) const;

 protected:
  template <class Settings>
  StochasticStepper(Objective& objective, const Settings& method, int64_t steps_per_epoch, int moment_count,
                    double max_gradient)
      : Stepper(objective),
        weight_decay_(kNotNegative.check(Setting{"weight_decay"}, method.weight_decay)),
        max_gradient_(max_gradient),
        decoupled_decay_(kNotNegative.check(Setting{"decoupled_decay"}, method.decoupled_decay)),
        clip_norm_(kNotNegative.check(Setting{"clip_norm"}, method.clip_norm)),
        norm_pass_(objective, 1),
        rates_(objective, method.rate, method.groups),
        epochs_(method.epochs),
        steps_per_epoch_(kAtLeastOne.check("the steps of an epoch", steps_per_epoch)),
        point_snapshot_(objective.point()) {
    allocate_state(moment_count);
    objective.advance_step();
    first_step_ = objective.step();
  }

  /// Moves the point and the moments. If that fails, it returns the result of `undo_update`.
  virtual bool update() = 0;
  virtual void serialize_settings(Serializer& serializer) = 0;
  /// Throws for a setting that the method lacks, or a value that it cannot take.
  virtual void check(const Adjustment& adjustment) const = 0;

  /// The position in `adjustments_` of a piece's settings.
  size_t adjustment_of(const GradientPiece& piece) const {
    return piece.output + 1 < adjustments_.size() ? piece.output + 1 : 0;
  }

  /// Streams the gradient, and returns whether `consume(factors, piece)` returned true for every piece.
  template <class Consume>
  bool all_pieces(const Consume& consume) {
    std::atomic<bool> all = true;
    objective_.stream_gradient([&](const GradientPiece& piece) {
      if (!consume(factors_for(piece), piece)) all = false;
    });
    return all;
  }

  /// Takes back a failed update, notes its cause, and returns false.
  bool undo_update();

  /// What an update has subtracted from a weight W, besides the decoupled decay: move + share·W.
  struct Decrease {
    double move;
    double share = 0;
  };
  virtual Decrease decrease_of(int64_t i, double gradient, const UpdateFactors& factors,
                               const GradientPiece& piece) const = 0;
  /// Takes back what the update has added to the moments of weight i, for a `slope` that includes the weight decay.
  virtual void restore_moments(int64_t i, double slope, const UpdateFactors& factors,
                               const GradientPiece& piece) const = 0;

  std::vector<Tensor> moments_;
  /// What was adjusted for all parameters, and then for each output up to the last that was named. Their `updates` are
  /// kept less the steps of the stepper.
  std::vector<Adjustment> adjustments_ = std::vector<Adjustment>(1);
  double weight_decay_;
  int64_t restart_step_ = 0;

 private:
  void allocate_state(int moment_count);
  bool take_step() final;
  bool evaluate_and_update();
  /// Sets `gradient_scale_` from the gradient's norm, and returns whether that is finite.
  bool clip();
  UpdateFactors factors_for(const GradientPiece& piece) const;
  /// After a loss that is not finite, tells ruined weights from a bad batch.
  bool weights_are_ruined(bool failed_before);
  void take_snapshot();
  void swap_with_snapshot();

  double max_gradient_;  ///< The largest element of a gradient that the update can take, exact in the point's type.
  double decoupled_decay_;
  double clip_norm_;
  double gradient_scale_ = 1;
  VectorPass norm_pass_;
  ParameterRates rates_;
  int64_t epochs_;
  int64_t steps_per_epoch_;
  PointSnapshot point_snapshot_;
  Tensor state_snapshot_;
  std::vector<Tensor> moment_snapshots_;
  std::optional<int64_t> snapshot_step_;
  double last_finite_loss_ = 0;
  bool loss_jumped_ = false;
  int64_t first_step_ = 0;  ///< The objective's step for this stepper's first update.
  std::string cause_;
};

std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Sgd& method, int64_t steps_per_epoch);
std::unique_ptr<StochasticStepper> make_stochastic(Objective& objective, const Adam& method, int64_t steps_per_epoch);

}  // namespace plait::optim

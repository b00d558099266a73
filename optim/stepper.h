#pragma once

#include <memory>
#include <optional>
#include <span>

#include "plait/graph/io/archive.h"
#include "plait/optim/methods.h"
#include "plait/optim/objective.h"
#include "plait/optim/summary.h"

namespace plait {

namespace optim {
class Serializer;
}

/// Settings of SGD or Adam that a loop changes between steps. Those that are left out stay as they are.
struct Adjustment {
  std::optional<double> rate;  ///< It takes the place of the schedule.
  std::optional<double> weight_decay;
  std::optional<double> decoupled_decay;
  std::optional<double> momentum;   ///< For Adam, this is `beta1`.
  std::optional<double> dampening;  ///< SGD adds only 1 − dampening of the gradient to its velocity.
  std::optional<bool> nesterov;
  std::optional<double> beta2;
  std::optional<double> epsilon;
  /// How many updates Adam's moments have had so far, for the correction of their bias. The count goes on from there.
  std::optional<int64_t> updates;
};

/// An optimizer taken one step at a time, for a loop of one's own. A steady step allocates nothing.
class Stepper {
 public:
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  virtual ~Stepper() = default;

  /// Moves the objective's point by one line search, or by one update of SGD or Adam. If it cannot, it returns false,
  /// and `summary` says why. A batch whose loss or gradient is not finite is skipped, so the loop may go on with
  /// the next one. The caller is free to change the weights and the data between steps.
  bool step();

  /// Forgets what earlier steps have taught (momentum, curvature), but not the counts.
  virtual void restart() = 0;

  /// Changes settings of SGD or Adam from the next step on, for some parameters or by default for all. They belong to
  /// the caller's loop, so `state` does not hold them.
  virtual void adjust(const Adjustment& adjustment, const std::vector<Value>& parameters = {});
  /// SGD's velocity, or Adam's mean and mean square, each laid out like the point. The caller may write to them.
  virtual std::span<const Tensor> moments() const { return {}; }

  /// The counts, and how the last step ended. The loss is that after the last line search, or before the last update.
  const Summary& summary() const { return summary_; }

  /// A copy of the point and of all that the next steps depend on.
  Archive state();
  /// Throws, naming the difference, for the state of another method, size or setting.
  void restore(const Archive& state);

  /// Passes all but the objective's point and state to `serializer`, which either saves or restores it.
  virtual void serialize(optim::Serializer& serializer) = 0;

 protected:
  explicit Stepper(Objective& objective) : objective_(objective) {}

  /// Does the work of `step`.
  virtual bool take_step() = 0;

  void clear_stop() { stop(StopReason::finished); }
  /// Notes why there is no step, and returns false.
  bool stop(StopReason reason, std::string divergence = {});
  /// Like `stop`, with the objective's diagnosis of what is not finite at its point.
  bool diverge();

  Objective& objective_;
  Summary summary_;
};

// The objective must outlive its stepper. How many steps to take, and on which rows, is up to the caller.

std::unique_ptr<Stepper> make_stepper(Objective& objective, const Lbfgs& method);
std::unique_ptr<Stepper> make_stepper(Objective& objective, const Cg& method);
std::unique_ptr<Stepper> make_stepper(Objective& objective, const ProjectedGradient& method);

// The rate's schedule needs `steps_per_epoch`.

std::unique_ptr<Stepper> make_stepper(Objective& objective, const Sgd& method, int64_t steps_per_epoch);
std::unique_ptr<Stepper> make_stepper(Objective& objective, const Adam& method, int64_t steps_per_epoch);

}  // namespace plait

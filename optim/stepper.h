#pragma once

#include <memory>

#include "plait/graph/io/archive.h"
#include "plait/optim/methods.h"
#include "plait/optim/objective.h"
#include "plait/optim/summary.h"

namespace plait {

namespace optim {
class Ledger;
}

/// An optimizer taken one step at a time, for a loop of one's own. A step allocates nothing.
class Stepper {
 public:
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  virtual ~Stepper() = default;

  /// Moves the objective's point by one line search, or by one update of SGD or Adam. If it cannot, it leaves a good
  /// point and returns false, and `summary` says why.
  virtual bool step() = 0;

  /// Forgets what was learned about the objective, but not the counts. L-BFGS, CG and projected gradient need this
  /// whenever the feeds or the weights change between steps.
  virtual void restart() = 0;

  /// The counts, the last stop, and the loss: after the last line search, or before the last update.
  const Summary& summary() const { return summary_; }

  /// A copy of the point and of all that the next steps depend on.
  Archive state();
  /// Throws, naming the difference, for the state of another method, size or setting.
  void restore(const Archive& state);

  /// Lists the state but for the point: the one description from which it is both saved and restored.
  virtual void list_state(optim::Ledger& ledger) = 0;

 protected:
  explicit Stepper(Objective& objective) : objective_(objective) {}

  /// Notes why there is no step, and returns false.
  bool stop(StopReason reason, std::string divergence = {});
  /// Stops, with what the objective finds wrong at its point.
  bool diverge();

  Objective& objective_;
  Summary summary_;
};

// The objective must outlive its stepper. How many steps to take, and on which rows, is up to the caller.

std::unique_ptr<Stepper> make_stepper(Objective& objective, const Lbfgs& method);
std::unique_ptr<Stepper> make_stepper(Objective& objective, const Cg& method);
std::unique_ptr<Stepper> make_stepper(Objective& objective, const ProjectedGradient& method);

// The rate's schedule needs `steps_per_epoch`. When these diverge, they go back to a recent step that was good.

std::unique_ptr<Stepper> make_stepper(Objective& objective, const Sgd& method, int64_t steps_per_epoch);
std::unique_ptr<Stepper> make_stepper(Objective& objective, const Adam& method, int64_t steps_per_epoch);

}  // namespace plait

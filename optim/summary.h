#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

namespace plait {

enum class StopReason {
  finished,       ///< The run did all the iterations or epochs that were asked for.
  converged,      ///< The gradient's norm is within the tolerance.
  stalled,        ///< No step lowers the loss, at this precision.
  interrupted,    ///< A callback asked to stop.
  diverged,       ///< A value was not finite. The weights are the last good ones.
  stopped_early,  ///< The validation loss had ceased to fall.
};

/// The enumerator's name.
std::string to_string(StopReason reason);

/// What an optimization did. The counts and the time include what came before a resumption.
struct Summary {
  /// The loss at the weights. On minibatches, it is the mean over the rows of the last epoch so far.
  double loss = 0;
  StopReason stop_reason = StopReason::finished;
  std::string divergence;   ///< The first op that gave a non-finite value, if any did, and the line that built it.
  int64_t steps = 0;        ///< A step is a batch, an iteration of a full-batch method, or an alternating round.
  int64_t epochs = 0;       ///< The finished epochs, which are 0 for a method that has none.
  int64_t iterations = 0;   ///< The line searches, which are 0 for SGD and Adam.
  int64_t evaluations = 0;  ///< How often the loss and its gradient were computed.
  double seconds = 0;       ///< The time taken, without that spent in `on_epoch` and on checkpoints.
  int64_t resumed_at_step = 0;
  /// With early stopping: the step after which the validation loss was lowest, and the loss at the last check. Once the
  /// run has ended, that is the loss of the weights that were kept.
  int64_t best_step = 0;
  double validation_loss = 0;

  /// Adds the counts and the time of a later optimization, and takes over its losses and its reason to stop.
  Summary& operator+=(const Summary& later);
};

/// One line: "finished after 400 steps and 415 evaluations, with loss 0.449".
std::ostream& operator<<(std::ostream& out, const Summary& summary);

}  // namespace plait

#pragma once

#include <functional>
#include <optional>

#include "plait/graph/io/archive.h"
#include "plait/graph/model.h"
#include "plait/optim/methods.h"
#include "plait/optim/objective.h"
#include "plait/optim/summary.h"

namespace plait {

/// A callback's view of the run.
class Progress {
 public:
  virtual ~Progress() = default;

  /// The run so far. Its `seconds` are brought up to date only for `on_epoch` and checkpoints.
  virtual const Summary& summary() const = 0;
  /// The steps that the run will have made if nothing stops it.
  virtual int64_t total_steps() const = 0;

  /// Copies the weights and the optimizer's whole state, for `TrainOptions::resume`. Any one rank may call it alone.
  virtual Archive checkpoint() = 0;
  /// Ends the run after this step.
  virtual void stop() = 0;
};

/// What `minimize` does when it meets an infinity or a NaN. Either way it leaves the last good weights.
enum class OnDivergence {
  fail,  ///< It throws Diverged.
  stop,  ///< It returns a Summary whose `stop_reason` is `diverged`.
};

/// What `minimize` throws when training diverges.
class Diverged : public Error {
 public:
  explicit Diverged(Summary summary);

  const Summary& summary() const { return summary_; }

 private:
  Summary summary_;
};

/// Measures a loss on other rows after each epoch, or after each step of a method without epochs. The run then ends
/// with the weights and the states at which that loss was lowest, unless it diverged.
struct EarlyStopping {
  Feeds validation;
  int64_t patience = 0;  ///< The run ends after so many checks in a row without a new lowest loss. With 0, it goes on.
  Value loss;            ///< By default, the loss that is trained on. It is computed as in inference.
};

struct TrainOptions {
  // These three mean what they do in ObjectiveOptions. They are not inherited, because a designated initializer such as
  // `{.frozen = {w}}` cannot name a member of a base class.
  Value loss;
  std::vector<Value> trained;
  std::vector<Value> frozen;

  /// Is called after each step. At the end of an epoch, `on_epoch` is called first.
  std::function<void(Progress&)> on_step;
  std::function<void(Progress&)> on_epoch;

  /// A checkpoint to continue from. With the same thread count, the run ends on the same bits as an unbroken one. It
  /// may be longer than was first asked for; other settings, other data and another loss are refused.
  std::optional<Archive> resume;

  OnDivergence on_divergence = OnDivergence::fail;
  /// Whether checkpoints record a hash of the data and of the loss, and `resume` compares them with this run's.
  bool compare_on_resume = true;
  /// Promises that the callbacks change neither the weights nor the data. Full-batch methods then need not look for
  /// changes before each step, and the data is hashed once for all the checkpoints.
  bool callbacks_only_read = false;

  std::optional<EarlyStopping> early_stopping;
};

/// Trains the model in place. The model's seed decides the batches and the dropout masks.
Summary minimize(const Model& model, const Feeds& feeds, const Method& method, const TrainOptions& options = {});

/// Moves the point of any objective.
Summary minimize(Objective& objective, const FullBatchMethod& method, OnDivergence on_divergence = OnDivergence::fail);

}  // namespace plait

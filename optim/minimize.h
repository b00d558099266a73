#pragma once

#include <functional>
#include <optional>

#include "plait/graph/io/archive.h"
#include "plait/graph/model.h"
#include "plait/optim/methods.h"
#include "plait/optim/objective.h"
#include "plait/optim/summary.h"

namespace plait {

/// What a callback is given.
class Progress {
 public:
  virtual ~Progress() = default;

  /// The run so far, but for its seconds.
  virtual const Summary& summary() const = 0;
  /// The steps that the run will have made if nothing stops it.
  virtual int64_t total_steps() const = 0;

  /// A copy of the weights and of the optimizer's whole state, for `TrainOptions::resume`. Only calling it costs time.
  virtual Archive checkpoint() = 0;
  /// Ends the run after this step.
  virtual void stop() = 0;
};

struct TrainOptions {
  Value loss;                  ///< By default, the one that the model's graph marks.
  std::vector<Value> trained;  ///< By default, every parameter that the loss depends on.
  std::vector<Value> frozen;   ///< Parameters to leave out of those.

  /// Called after each step, iteration or round; at the end of an epoch, after `on_epoch`.
  std::function<void(Progress&)> on_step;
  std::function<void(Progress&)> on_epoch;

  /// A checkpoint to continue from. With the same feeds and thread count, the run ends on the same bits as an unbroken
  /// one. It may be longer than was first asked for; any other change of settings is refused by name.
  std::optional<Archive> resume;
};

// Each of these trains the model in place. The model's seed decides the batches and dropout.

Summary minimize(const Model& model, const Feeds& feeds, const Lbfgs& method, const TrainOptions& options = {});
Summary minimize(const Model& model, const Feeds& feeds, const Cg& method, const TrainOptions& options = {});
Summary minimize(const Model& model, const Feeds& feeds, const ProjectedGradient& method,
                 const TrainOptions& options = {});
Summary minimize(const Model& model, const Feeds& feeds, const Sgd& method, const TrainOptions& options = {});
Summary minimize(const Model& model, const Feeds& feeds, const Adam& method, const TrainOptions& options = {});
Summary minimize(const Model& model, const Feeds& feeds, const MinibatchCg& method, const TrainOptions& options = {});
/// The phases say what is trained, so `options.trained` must be empty.
Summary minimize(const Model& model, const Feeds& feeds, const Alternating& method, const TrainOptions& options = {});

// These move the point of any objective.

Summary minimize(Objective& objective, const Lbfgs& method);
Summary minimize(Objective& objective, const Cg& method);
Summary minimize(Objective& objective, const ProjectedGradient& method);

}  // namespace plait

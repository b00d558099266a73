#include <optional>

#include "plait/optim/checkpoint/run_identity.h"
#include "plait/optim/loop/loops.h"
#include "plait/optim/loop/training_run.h"
#include "plait/optim/range.h"
#include "plait/optim/steppers/hold.h"

namespace plait::optim {
namespace {

/// `identity` may be null if the options neither write nor read a checkpoint.
Summary iterate(Objective& objective, const FullBatchMethod& method, const TrainOptions& options, RunIdentity* identity,
                std::optional<BestWeights> best) {
  const auto stepper = std::visit([&](const auto& chosen) { return make_stepper(objective, chosen); }, method);
  const int64_t iterations = std::visit([](const auto& chosen) { return chosen.iterations; }, method);
  TrainingRun training(options, kNotNegative.check(Setting{"iterations"}, iterations), std::move(best),
                       [&](Serializer& serializer) {
                         stepper->serialize(serializer);
                         identity->serialize(serializer);
                       });
  while (training.has_next_step()) {
    if (training.try_step(*stepper)) {
      training.end_step(stepper->summary().loss);
    } else {
      training.end(stepper->summary().stop_reason, stepper->summary().divergence);
    }
  }
  Summary summary = training.finish();
  summary.loss = summary.evaluations > 0 ? stepper->summary().loss : objective.evaluate();
  return summary;
}

}  // namespace

Summary train(Objective& objective, const FullBatchMethod& method) {
  objective.advance_step();
  objective.fingerprint();  // The objective must notice changes since its last use before it is held.
  const Hold hold(objective);
  return iterate(objective, method, {}, nullptr, std::nullopt);
}

Summary train(const Model& model, const Feeds& feeds, const FullBatchMethod& method, const TrainOptions& options) {
  ModelObjective objective(model, objective_options(options, true));
  objective.bind(feeds);
  RunIdentity identity(model, objective.loss(), objective.trained(), feeds, objective.rows(), options);
  // Only a callback can change the weights or the data between steps. Looking for that takes all ranks.
  std::optional<Hold> hold;
  if (!on_any_rank(options.on_step && !options.callbacks_only_read, model.options().execution)) hold.emplace(objective);
  return iterate(objective, method, options, &identity, BestWeights::of(model, options, BestWeights::Interval::step));
}

}  // namespace plait::optim

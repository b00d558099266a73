#include "plait/optim/minimize.h"

#include "plait/optim/loop/loops.h"

namespace plait {
namespace {

Summary throw_if_diverged(Summary summary, OnDivergence on_divergence) {
  if (summary.stop_reason == StopReason::diverged && on_divergence == OnDivergence::fail) throw Diverged(summary);
  return summary;
}

}  // namespace

Diverged::Diverged(Summary summary)
    : Error(text("training diverged after ", summary.steps, " steps: ", summary.divergence)),
      summary_(std::move(summary)) {}

Summary minimize(const Model& model, const Feeds& feeds, const Method& method, const TrainOptions& options) {
  const auto train = [&](const auto& chosen) { return optim::train(model, feeds, chosen, options); };
  return throw_if_diverged(std::visit(train, method), options.on_divergence);
}

Summary minimize(Objective& objective, const FullBatchMethod& method, OnDivergence on_divergence) {
  return throw_if_diverged(optim::train(objective, method), on_divergence);
}

}  // namespace plait

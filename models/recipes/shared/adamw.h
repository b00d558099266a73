#pragma once

#include "plait/models/experiment/context.h"

namespace plait {

// These blocks train a network as is usual today: by AdamW, with a warm-up, a cosine and clipped gradients.

/// Declares "batch", "rate" and the `update_options`. `rate` is the schedule's peak.
Options adamw_options(int64_t batch_rows, double rate, double decay);
/// The method that those options describe.
Adam adamw(Context& context, const Model& model, int64_t epochs);

/// Declares "examples", "epochs" and "iterations".
Options epoch_options(int64_t epochs);
/// Trains a `new_network` of the graph as both sets of options say, as the phase "training".
Model train_adamw(Context& context, const Graph& graph, const Split& data);

/// A new model in which each linear layer's bias starts uniform in ±1/√inputs, as in PyTorch.
Model new_network(Context& context, const Graph& graph);

}  // namespace plait

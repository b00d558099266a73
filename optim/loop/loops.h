#pragma once

#include "plait/optim/minimize.h"

namespace plait::optim {

// These are the loops behind `minimize`, one for each kind of method. They report a divergence in the Summary.

using StochasticMethod = std::variant<Sgd, Adam>;

Summary train(Objective& objective, const FullBatchMethod& method);
Summary train(const Model& model, const Feeds& feeds, const FullBatchMethod& method, const TrainOptions& options);
Summary train(const Model& model, const Feeds& feeds, const StochasticMethod& method, const TrainOptions& options);
Summary train(const Model& model, const Feeds& feeds, const MinibatchCg& method, const TrainOptions& options);
Summary train(const Model& model, const Feeds& feeds, const Alternating& method, const TrainOptions& options);

}  // namespace plait::optim

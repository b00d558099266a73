#pragma once

#include "plait/models/experiment/context.h"

namespace plait {

/// Declares "class-weights".
Option class_weights_option();

/// The weight that "class-weights" gives each class of `data`, or nothing if it is not given.
std::vector<double> class_weights_for(Context& context, const Split& data);

/// How many outputs a network needs for the labels of `data`. Throws if there is nothing to learn from them.
int64_t outputs_for(const Split& data);

/// Marks `outputs` as a classifier's logits, or as the standardized prediction of a regression, and gives their graph
/// its loss.
Graph supervised_graph(const Value& outputs, const Split& data, const Execution& execution);

/// A classifier's loss with weighted classes, in a copy of its graph. Without weights, the result is empty.
Value weighted_loss(const Graph& classifier, const std::vector<double>& class_weights);

}  // namespace plait

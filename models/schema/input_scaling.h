#pragma once

#include "plait/graph/model.h"

namespace plait {

/// The white of the pixels that the model starts by bringing to a scale near 1, as Keras's Rescaling layer does, or
/// from which it subtracts their mean, as Caffe's models do. The result is 0 if the model does neither.
double white_scaled_by_graph(const Model& model, const Value& input);

}  // namespace plait

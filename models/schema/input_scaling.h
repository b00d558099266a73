#pragma once

#include "plait/graph/model.h"

namespace plait {

/// Whether the model starts by bringing pixels from 0 to 255 to a scale near 1, as Keras's Rescaling layer does, or by
/// subtracting a mean of such pixels, as Caffe's models do. `input` is a real input of the model.
bool scales_bytes_itself(const Model& model, const Value& input);

}  // namespace plait

#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// These ops act in programs compiled for training, and leave `x` as it is in the others. Their random numbers depend on
// the model's seed, the step and the row's place in the batch.

/// Zeroes each element with the given probability, and scales the others to keep the mean.
Value dropout(const Arg& x, double probability);

/// Moves each of `images` [batch, height, width, channels] by up to `max_shift` pixels in each direction, filling with
/// zeros.
Value random_shift(const Arg& images, int64_t max_shift);

}  // namespace plait

#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// The random numbers of all these ops depend on the model's seed, the step and the row's place in the batch.

// Samples are drawn in every program. They take only their shape from `x`, which gets no gradient from them.

/// Samples of the uniform distribution on [0, 1).
Value random_uniform_like(const Arg& x);
/// Samples of the standard normal distribution.
Value random_normal_like(const Arg& x);

// The ops below act in programs compiled for training, and leave `x` as it is in the others.

/// Zeroes each element with the given probability, and scales the others to keep the mean.
Value dropout(const Arg& x, double probability);

/// Moves each of `images` [batch, height, width, channels] by up to `max_shift` pixels in each direction, filling with
/// zeros.
Value random_shift(const Arg& images, int64_t max_shift);

}  // namespace plait

#pragma once

#include "plait/graph/base/random.h"
#include "plait/models/dataset.h"

namespace plait {

/// Grey 8-bit images [count, side, side, 1] of overlapping discs, whose sizes follow a power law. They have the edges
/// and the spectrum of natural scenes.
Tensor dead_leaves(int64_t count, int64_t side, Random random);

/// Points [count, 2] from a tilted Gaussian.
Tensor tilted_points(int64_t count, Random random);

/// A table with columns of different scales, and a target that is a linear function of them plus noise of deviation 1.
Examples noisy_linear_table(int64_t rows, int64_t columns, Random random);

}  // namespace plait

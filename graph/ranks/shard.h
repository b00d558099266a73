#pragma once

// How a spread tensor's rows follow the tensor through the methods that rearrange rows. Each rank works on its own
// shard, so none of this communicates. Tensor has checked the arguments.

#include <span>

#include "plait/graph/tensor.h"

namespace plait {

/// A row may be split into several, but throws if a new row would take in elements of two old ones.
Tensor reshape_shard(const Tensor& spread, Dims dims);

Tensor slice_shard(const Tensor& spread, int64_t begin, int64_t end);

Tensor take_from_shard(const Tensor& spread, std::span<const int64_t> rows);

}  // namespace plait

#pragma once

// A spread tensor has the sizes of the whole tensor, and stores one rank's shard: the rows at some ascending positions,
// its *places*. Each rank works on its own shard, so nothing here communicates. workers.cc has what does.

#include <span>
#include <vector>

#include "plait/graph/tensor.h"

namespace plait {

/// A spread tensor of `rows` rows, of which this rank holds `held`, at the positions `places`.
Tensor spread_from(const Tensor& held, std::vector<int64_t> places, int64_t rows);

/// The positions of the held rows among all rows. It is empty for a tensor that is not spread.
std::span<const int64_t> places_of(const Tensor& tensor);

/// Puts `held` at the places of `original`, or returns it as it is if `original` is not spread.
Tensor spread_like(const Tensor& original, const Tensor& held);

// Tensor's methods call these for a spread tensor, after they have checked the arguments.

/// A row may be split into several, but throws if a new row would take in elements of two old ones.
Tensor reshape_shard(const Tensor& spread, Dims dims);

Tensor slice_shard(const Tensor& spread, int64_t begin, int64_t end);

Tensor take_from_shard(const Tensor& spread, std::span<const int64_t> rows);

}  // namespace plait

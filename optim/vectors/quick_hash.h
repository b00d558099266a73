#pragma once

#include <span>

#include "plait/graph/base/random.h"
#include "plait/graph/model.h"

namespace plait::optim {

/// Hashes the listed rows of a tensor, or all of it if none are listed, to notice changes within one process. Unlike
/// `checksum`, it runs on threads at the speed of memory and allocates nothing, and its values are never saved.
/// Of more than `max_bytes`, it reads about that many, in evenly spaced pieces.
uint64_t quick_hash(Team& team, const Tensor& tensor, std::span<const int64_t> rows = {},
                    int64_t max_bytes = INT64_MAX);

/// A hash that is the same on all ranks, and changes if any rank's `own` does. All ranks must call it together.
uint64_t combine_across_ranks(uint64_t own, const Execution& execution);

}  // namespace plait::optim

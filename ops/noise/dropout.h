#pragma once

#include "plait/graph/op.h"

namespace plait {

/// Its attributes are "probability" and "stream".
const Op& dropout_op();

/// Throws unless dropout can have this probability.
void check_drop_probability(double probability);

/// Does what a dropout node does to `count` of its elements, of which the first has the position `first` in the whole
/// batch. `random` is the node's own stream.
void drop_elements(DType dtype, const void* from, void* to, int64_t first, int64_t count, double probability,
                   Random random);

}  // namespace plait

#pragma once

#include "plait/graph/op.h"

namespace plait {

/// Whether the node is a `gather` along the first axis. Its inputs are then the table and the indices of its rows.
bool is_row_lookup(const Value& node);

/// The position along an axis of that `size` which an index of `gather` means. Throws if there is none.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("the index ", index, " is outside an axis of size ", size);
  return index < 0 ? index + size : index;
}

const Op& gather_op();

}  // namespace plait

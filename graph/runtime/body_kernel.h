#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

struct BodyKernel : Kernel {
  /// The spacing at which the kernel takes each argument and then each result: the one that was offered, or else 1.
  std::vector<int64_t> spacings;
};

/// Compiles some nodes of a body, all row-wise, into a kernel that another kernel can call on its own tile.
/// `Call::inputs` are the body's arguments, and `Call::outputs` take the values of `results`. The kernel works in its
/// kept memory, and does the work on batch-free arguments only at the first tile. It may share launches among
/// `spec.free_threads` threads of `Call::team`.
///
/// `target.batch` is the number of rows in all the calls that share that work. Without a target, nothing is optimized.
///
/// An operand with a spacing of n has its rows n times as far apart as dense ones, like one position of a sequence.
BodyKernel body_kernel(const Body& body, const std::vector<Value>& results, const KernelSpec& spec,
                       const Target* target, std::vector<int64_t> spacings);

}  // namespace plait

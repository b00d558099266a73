#pragma once

#include "plait/graph/op.h"

namespace plait {

/// The most terms that a kernel adds one after another in float32. The error of such a sum grows with its length, and
/// for equal terms it can reach 4e-6 at this length.
inline constexpr int64_t kMaxSequentialTerms = 256;

/// The float32 kernel of a node whose sums are longer than that: it runs the op's float64 kernel on converted copies.
/// All the node's inputs must be real, there may be two at most, and that kernel may use no memory of its own.
Kernel kernel_in_double(const KernelSpec& spec);

}  // namespace plait

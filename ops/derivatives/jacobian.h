#pragma once

#include "plait/graph/autodiff.h"

namespace plait {

/// The derivative of each element of `y` with respect to each element of `x`, with the axes of `y` and then those of
/// `x`. If either has a batch axis, the result has one Jacobian for each row, and the batch as its first axis. If both
/// do, each row of `y` must depend only on its own row of `x`, so a batch norm counts with its running statistics.
///
/// It takes one pass for each element of the smaller of the two, or of the one without a batch axis: at most 4,096.
Value jacobian(const Arg& y, const Value& x);

}  // namespace plait

#pragma once

#include "plait/graph/compiler/rewrite.h"
#include "plait/ops/conv/conv_kernels.h"

namespace plait {

/// A convolution's maps or its filters' gradient, computed for several positions side by side to fill more lanes. Null
/// where that gains nothing.
Value widened(const Value& node, Rewriter& rewriter);

/// The share of the processor's multiplications that are then useful ones.
double widened_speed(const ConvSizes& sizes, const Target& target);

}  // namespace plait

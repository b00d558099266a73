#pragma once

#include "plait/graph/kernel.h"
#include "plait/ops/common/conv_sizes.h"

namespace plait {

// Vectors run along a convolution's outputs, so 12 outputs waste a quarter of 16 lanes. But a few neighbouring
// positions together are one position of a *widened* convolution. It strides over them all, and its outputs are theirs
// side by side, each with the filters shifted to its own place and padded with zeros. Both have the same maps in
// memory.

/// The width of the filters that serve that many positions.
inline int64_t widened_filter_width(const ConvSizes& sizes, int64_t positions) {
  return sizes.filter.width + (positions - 1) * sizes.stride.width;
}

/// The kernel for the maps or for the filters' gradient. It needs one group, no dilation across, and a number of
/// `positions` that divides the maps' width.
Kernel widened_conv_kernel(ConvResult result, const ConvSizes& sizes, DType dtype, bool has_bias, int64_t positions);

}  // namespace plait

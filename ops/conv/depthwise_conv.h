#pragma once

#include "plait/graph/kernel.h"
#include "plait/ops/common/conv_sizes.h"

namespace plait {

/// Whether each map reads only the input channel of its own number, through a filter that is small enough to list.
bool is_depthwise(const ConvSizes& sizes);

/// A kernel for such a convolution, with a channel in each lane of a vector.
Kernel depthwise_conv_kernel(ConvResult result, const ConvSizes& sizes, DType dtype, bool has_bias);

}  // namespace plait

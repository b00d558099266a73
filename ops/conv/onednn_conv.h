#pragma once

#include "plait/graph/kernel.h"
#include "plait/ops/common/conv_sizes.h"

namespace plait::onednn {

/// Whether oneDNN can compute the result accurately. It has no float64, and adds all terms of a sum one after another.
bool can_convolve(ConvResult result, const ConvSizes& sizes, DType dtype);

/// The kernel of a float32 convolution, or of one of its gradients.
Kernel conv_kernel(ConvResult result, const ConvSizes& sizes, bool has_bias);

}  // namespace plait::onednn

#pragma once

#include "plait/ops/conv/conv_kernels.h"

namespace plait::onednn {

/// The kernel of a float32 convolution, or of one of its gradients.
Kernel conv_kernel(ConvResult result, const ConvSizes& sizes, bool has_bias);

}  // namespace plait::onednn

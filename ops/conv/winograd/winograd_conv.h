#pragma once

#include "plait/ops/conv/winograd/winograd_plan.h"

namespace plait {

/// The kernel that computes a convolution, or one of its gradients, with Winograd's minimal filtering.
Kernel winograd_kernel(ConvResult result, const ConvSizes& sizes, const winograd::Plan& plan, DType dtype,
                       bool has_bias);

}  // namespace plait

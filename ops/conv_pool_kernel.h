#pragma once

#include "plait/ops/conv_kernels.h"
#include "plait/ops/pool_kernels.h"

namespace plait {

struct ConvPoolSizes {
  ConvSizes conv;  ///< With steps of 1, and one group.
  PoolSizes pool;
  bool by_maximum = false;
  bool has_bias = false;
  const ElementwiseOp* activation = nullptr;  ///< Or none.
};

/// The time that `conv_pool_kernel` needs for the convolution, as a share of a direct convolution's.
double conv_pool_effort(const ConvSizes& sizes);

/// Convolves, activates and pools band by band, so that no whole map is ever stored. Down the filters' height it uses
/// Toom and Cook's algorithm, on pieces of a few rows each.
Kernel conv_pool_kernel(const ConvPoolSizes& sizes, DType dtype);

}  // namespace plait

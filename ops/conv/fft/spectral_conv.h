#pragma once

#include <functional>

#include "plait/ops/conv/conv_kernels.h"

namespace plait {

/// Takes over an image's maps in place of the output, one vector of them at a time, while they are in the cache.
struct MapsConsumer {
  /// `maps` is [height, width, lanes], of which `count` lanes hold the maps from `first` on. It may be overwritten.
  std::function<void(const Call& call, void* maps, int64_t image, int64_t first, int64_t count)> consume;
  /// What it needs of `Call::scratch`.
  int64_t scratch_bytes = 0;
};

/// A convolution or one of its gradients, as products of the Fourier transforms of blocks.
Kernel spectral_kernel(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec,
                       const MapsConsumer& consumer = {});

}  // namespace plait

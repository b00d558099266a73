#pragma once

#include <functional>

#include "plait/graph/base/machine_model.h"
#include "plait/graph/kernel.h"
#include "plait/ops/common/conv_sizes.h"

namespace plait {

/// Takes over an image's maps in place of the output, one vector of them at a time, while they are in the cache.
struct MapsConsumer {
  /// `maps` is [height, width, lanes], of which `count` lanes hold the maps from `first` on. It may be overwritten.
  std::function<void(const Call& call, void* maps, int64_t image, int64_t first, int64_t count)> consume;
  /// The bytes that `consume` may use at the start of `Call::scratch`.
  int64_t scratch_bytes = 0;
};

/// The kernel that computes a convolution, or one of its gradients, as products of the spectra of blocks.
Kernel fft_kernel(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec, const MachineModel& machine,
                  const MapsConsumer& consumer = {});

}  // namespace plait

#pragma once

#include <optional>

#include "plait/graph/target.h"
#include "plait/ops/common/conv_sizes.h"

namespace plait {

bool can_use_fft(const ConvSizes& sizes);

/// How a convolution's maps are cut into blocks, each of which is computed from the FFT of the pixels that it reads.
struct FftPlan {
  /// The fastest plan for calls on that many `images`. It throws unless the filters have a stride and a dilation of 1
  /// and one group, and fit the largest transform.
  FftPlan(ConvResult result, const ConvSizes& sizes, DType dtype, int64_t images, const MachineModel& machine);

  Extent blocks = 0;     ///< The number of blocks in one map.
  Extent block = 0;      ///< The positions in a block. Blocks at the edges may have fewer.
  Extent transform = 0;  ///< The size of the FFT.
  int64_t run = 0;       ///< How many blocks share each load of the filters' spectra.
  /// How many blocks' spectra are held at once. They make whole images, unless the result is the filters' gradient.
  int64_t blocks_at_once = 0;

  double image_cycles = 0;   ///< The estimated time for one image.
  double filter_cycles = 0;  ///< The cost of transforming the filters, or their gradient.
  int64_t bytes = 0;         ///< The size of the filters' spectra and one image's.
};

/// The estimate for a KernelCandidate whose calls that many `parts` share. There is none if an FFT cannot compute the
/// result, or would need too much memory.
std::optional<double> fft_cycles(ConvResult result, const ConvSizes& sizes, const Target& target, int parts);

}  // namespace plait

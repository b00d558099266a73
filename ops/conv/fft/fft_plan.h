#pragma once

#include "plait/ops/common/conv_sizes.h"

namespace plait {

/// How a convolution's maps are cut into blocks, each of which is computed from the FFT of the pixels that it reads.
struct FftPlan {
  /// The fastest plan for calls on that many `images`. Throws unless `can_use_fft`.
  FftPlan(ConvResult result, const ConvSizes& sizes, DType dtype, int64_t images, int64_t cache_size);

  Extent blocks = 0;     ///< The number of blocks in one map.
  Extent block = 0;      ///< The positions in a block. Blocks at the edges may have fewer.
  Extent transform = 0;  ///< The size of the FFT.
  int64_t run = 0;       ///< How many blocks share each load of the filters' spectra.
  /// How many blocks' spectra are held at once. They make whole images, unless the result is the filters' gradient.
  int64_t blocks_at_once = 0;

  // These are estimates for a core that does two multiplications of vectors in a cycle.
  double image_cycles = 0;
  double filter_cycles = 0;  ///< The cost of transforming the filters, or their gradient.
  int64_t bytes = 0;         ///< The size of the filters' spectra and one image's.
};

/// Whether the filters have a stride and a dilation of 1 and one group, and fit the largest transform.
bool can_use_fft(const ConvSizes& sizes);

}  // namespace plait

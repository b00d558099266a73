#pragma once

#include "plait/ops/conv/conv_kernels.h"

namespace plait {

/// How a convolution's maps are cut into blocks, each of which is found from a Fourier transform of the pixels that it
/// sees.
struct SpectralPlan {
  /// The fastest plan for calls on that many `images`. Throws unless `can_be_spectral`.
  SpectralPlan(ConvResult result, const ConvSizes& sizes, DType dtype, int64_t images, int64_t cache_size);

  Extent blocks = 0;     ///< In one map.
  Extent block = 0;      ///< The positions in each. Those at the edges may have fewer.
  Extent transform = 0;  ///< Its size.
  int64_t run = 0;       ///< How many blocks share each load of the filters' spectra.

  // Estimates, for a core that does two multiplications of vectors in a cycle.
  double image_cycles = 0;
  double filter_cycles = 0;  ///< Spent once by each thread.
  int64_t bytes = 0;         ///< Of the filters' spectra and one image's.
};

/// Whether the filters take steps of 1 over one group of channels, and fit the largest transform.
bool can_be_spectral(const ConvSizes& sizes);

}  // namespace plait

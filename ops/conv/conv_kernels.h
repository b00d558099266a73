#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// The name of the candidate that works by FFT.
inline constexpr const char* kFftCandidate = "fft";

/// The reference kernel for a node of any of the three convolution ops.
Kernel conv_kernel(const KernelSpec& spec);

TileRows conv_tile_rows(const Value& node);

/// All kernels that can compute such a node, with their costs.
std::vector<KernelCandidate> conv_candidates(const KernelSpec& spec, const Target& target);

}  // namespace plait

#pragma once

#include "plait/graph/rewrite.h"

namespace plait {

/// Whether a node of one of the three convolution ops is best computed from Fourier transforms.
bool is_faster_by_fft(const Value& node, const Target& target);

Kernel conv_kernel(const KernelSpec& spec);

}  // namespace plait

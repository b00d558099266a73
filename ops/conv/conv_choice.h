#pragma once

#include "plait/graph/compiler/rewrite.h"

namespace plait {

/// Whether a node of one of the three convolution ops is best computed from Fourier transforms.
bool is_faster_by_spectra(const Value& node, const Target& target);

}  // namespace plait

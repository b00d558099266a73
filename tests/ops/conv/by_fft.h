#pragma once

#include "plait/graph/op.h"

namespace plait {

/// A convolution's node, or one of its gradients', made to go through Fourier transforms whether or not that is faster.
inline Value by_fft(const Value& node) {
  Attributes attributes = node.attributes();
  attributes["spectral"] = int64_t{1};
  return node.graph().apply(node.op(), node.inputs(), attributes);
}

}  // namespace plait

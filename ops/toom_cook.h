#pragma once

#include "plait/graph/tensor.h"

namespace plait {

/// Toom and Cook's way to slide a short filter g over numbers d with fewer multiplications: see both as polynomials,
/// multiply their values at a few points, and interpolate. `outputs() * taps` products become `kPoints`:
///
///     y = to_outputs · ((from_filter · g) ⊙ (from_data · d))
struct ToomCook {
  /// With more points, the matrices' entries spread so far that float32 loses digits.
  static constexpr int64_t kPoints = 8;
  /// The point 1: what is added to its product is added to every output.
  static constexpr int64_t kUnitPoint = 1;

  static constexpr int64_t outputs_for(int64_t taps) { return kPoints + 1 - taps; }

  ToomCook(int64_t taps, DType dtype);

  Tensor from_data;    ///< [points, points]
  Tensor from_filter;  ///< [points, taps]
  Tensor to_outputs;   ///< [outputs, points]
};

}  // namespace plait

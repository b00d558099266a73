#pragma once

#include <cstdint>

#include "plait/graph/base/dtype.h"

namespace plait {

/// What the compiler knows of a processor core. Costs are estimated from these facts and from the constants of
/// tuning.h, and are all in cycles. A plan may be made for any machine, and gives right results on every other.
struct MachineModel {
  /// The processor that this process runs on.
  static MachineModel host();

  /// The number of elements in one SIMD vector.
  int64_t lanes(DType dtype) const;
  /// The fraction of the lanes that are in use when vectors run along an axis of this size.
  double lane_use(int64_t size, DType dtype) const;

  /// The time for floating-point operations at the core's peak.
  double compute_cycles(double flops, DType dtype) const;
  /// The time to read or write elements that are in the core's cache.
  double move_cycles(int64_t elements, DType dtype) const;
  /// The time to pass bytes to the other cores, and to get as many back.
  static double exchange_cycles(int64_t bytes);

  int64_t vector_bytes = 64;
  int64_t cache_bytes = 1 << 20;  ///< The size of one core's second-level cache.
};

}  // namespace plait

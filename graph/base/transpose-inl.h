// This file transposes a square of as many vectors as a vector has lanes.
#if defined(PLAIT_GRAPH_BASE_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_GRAPH_BASE_TRANSPOSE_INL_H
#undef PLAIT_GRAPH_BASE_TRANSPOSE_INL_H
#else
#define PLAIT_GRAPH_BASE_TRANSPOSE_INL_H
#endif

#include <bit>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Each round deals the elements out into even and odd ones, which rotates the bits of their positions by one. After
/// log2(lanes) rounds, the bits of the row and those of the column have changed places.
template <class T>
HWY_INLINE void transpose_registers([[maybe_unused]] Vec<T>* square) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int kHalf = kLanes<T> / 2;
  constexpr int kRounds = std::countr_zero(uint64_t{kLanes<T>});
#pragma GCC unroll 4
  for (int round = 0; round < kRounds; ++round) {
    Vec<T> dealt[kLanes<T>];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kHalf; ++i) {
      dealt[i] = hn::ConcatEven(Tag<T>(), square[2 * i + 1], square[2 * i]);
      dealt[i + kHalf] = hn::ConcatOdd(Tag<T>(), square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) square[i] = dealt[i];
  }
#endif
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// This file makes exp and log right for every argument. Highway's own give garbage outside their stated ranges.
#if defined(PLAIT_OPS_KERNELS_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_KERNELS_MATH_INL_H
#undef PLAIT_OPS_KERNELS_MATH_INL_H
#else
#define PLAIT_OPS_KERNELS_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <limits>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Returns `result`, but NaN wherever `x` is.
template <class V>
HWY_INLINE V keeping_nan(V x, V result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

// These two limits let a NaN in `x` through.

template <class V>
HWY_INLINE V at_least(V x, V low) {
  if constexpr (Isa::kMinMaxGiveSecondOperandForNaN) return hn::Max(low, x);
  return hn::IfThenElse(hn::Lt(x, low), low, x);
}

template <class V>
HWY_INLINE V at_most(V x, V high) {
  if constexpr (Isa::kMinMaxGiveSecondOperandForNaN) return hn::Min(high, x);
  return hn::IfThenElse(hn::Gt(x, high), high, x);
}

template <class D, class V, class T = hn::TFromD<D>>
HWY_INLINE V exp_of(D d, V x) {
  constexpr T kBeyondRange = sizeof(T) == 4 ? 104 : 746;  // The result is 0 or infinite from here on.
  return keeping_nan(x, hn::Exp(d, hn::Clamp(x, hn::Set(d, -kBeyondRange), hn::Set(d, kBeyondRange))));
}

template <class D, class V, class T = hn::TFromD<D>>
HWY_INLINE V log_of(D d, V x) {
  const V infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  const V at_zero_or_below = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(infinity), hn::NaN(d));
  const V finite = hn::IfThenElse(hn::Gt(x, hn::Zero(d)), hn::Log(d, x), at_zero_or_below);
  return hn::IfThenElse(hn::Eq(x, infinity), infinity, finite);
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

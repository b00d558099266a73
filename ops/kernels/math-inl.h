// This file has exp and log for every argument, where Highway's own have a limited range, and parts of such functions.
#if defined(PLAIT_OPS_KERNELS_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_KERNELS_MATH_INL_H
#undef PLAIT_OPS_KERNELS_MATH_INL_H
#else
#define PLAIT_OPS_KERNELS_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <limits>
#include <numbers>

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

/// The coefficient of the highest power comes first.
template <class D, class V, class Number, size_t Count>
HWY_INLINE V polynomial(D d, V x, const Number (&coefficients)[Count]) {
  V sum = hn::Set(d, coefficients[0]);
  PLAIT_UNROLLED
  for (size_t i = 1; i < Count; ++i) sum = hn::MulAdd(sum, x, hn::Set(d, coefficients[i]));
  return sum;
}

/// Adding this rounds a number to a whole one, and leaves it in the lowest bits, ready to become an exponent.
template <class T>
inline constexpr T kExponentRounder =
    T{1.5} * (uint64_t{1} << (std::numeric_limits<T>::digits - 1)) + (std::numeric_limits<T>::max_exponent - 1);

/// 2^n, given n + kExponentRounder. It must be a normal number, or the power just below those, which gives 0.
template <class D, class V>
HWY_INLINE V power_of_two(D d, V rounded) {
  constexpr int kFractionBits = std::numeric_limits<hn::TFromD<D>>::digits - 1;
  return hn::BitCast(d, hn::ShiftLeft<kFractionBits>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
}

/// x - twos·log(2), for a whole number `twos`.
template <class D, class V, class T = hn::TFromD<D>>
HWY_INLINE V less_twos(D d, V x, V twos) {
  constexpr T kLn2High = 0.693359375;  // It has so few bits that its product with `twos` is exact.
  constexpr T kLn2Low = static_cast<T>(-2.12194440054690582768e-4);
  return hn::NegMulAdd(twos, hn::Set(d, kLn2Low), hn::NegMulAdd(twos, hn::Set(d, kLn2High), x));
}

template <class D, class V, class T = hn::TFromD<D>>
HWY_INLINE V exp_of(D d, V x) {
  constexpr T kBeyondRange = sizeof(T) == 4 ? 104 : 746;  // The result is 0 or infinite from here on.
  x = at_most(at_least(x, hn::Set(d, -kBeyondRange)), hn::Set(d, kBeyondRange));
  const V rounder = hn::Set(d, kExponentRounder<T>);
  const V rounded = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<T>), rounder);
  const V twos = hn::Sub(rounded, rounder);
  V result = less_twos(d, x, twos);
  if constexpr (sizeof(T) == 4) {
    constexpr T kTerms[] = {0.00139262504F, 0.00836323295F, 0.0416665524F, 0.166665763F, 0.5F, 1, 1};
    result = polynomial(d, result, kTerms);
  } else {
    constexpr T kTerms[] = {2.5100472505694996e-08,
                            2.7620201591031547e-07,
                            2.7557268276905696e-06,
                            2.4801521057868204e-05,
                            0.00019841269863171557,
                            0.0013888888917367081,
                            0.008333333333330039,
                            0.041666666666623824,
                            0.16666666666666669,
                            0.5000000000000001,
                            1,
                            1};
    result = polynomial(d, result, kTerms);
  }
  // The power of two comes in halves, each of which is a normal number.
  const V half = hn::MulAdd(twos, hn::Set(d, 0.5), rounder);
  return hn::Mul(hn::Mul(result, power_of_two(d, half)), power_of_two(d, hn::Add(rounded, hn::Sub(rounder, half))));
}

inline constexpr double kMillsRatioReach = 9;

/// Φ(-a)·exp(a²/2) in float64, where Φ is the standard normal distribution function, for a from 0 to kMillsRatioReach.
template <class D, class V>
HWY_INLINE V scaled_mills_ratio(D d, V a) {
  constexpr double kTerms[] = {-1.9791893411289014e-09, 4.5749275294683556e-08, 3.535023560367163e-07,
                               7.107437947674139e-07,   -8.672553574315315e-07, -4.342372908788883e-06,
                               4.626416492945221e-06,   2.8655296236558246e-05, -4.555234181223081e-05,
                               -0.00018718471282148935, 0.0006388135376615038,  0.0005075620765308298,
                               -0.008492095465191125,   0.030864804107058427,   -0.07170740733812642,
                               0.12437925533924668,     -0.17039772154845276,   0.09441064130196898};
  const V middle = hn::Set(d, 4);
  return polynomial(d, hn::Div(hn::Sub(a, middle), hn::Add(a, middle)), kTerms);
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

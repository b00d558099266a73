#include <numbers>

#include "plait/ops/elementwise/activations.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/exponential.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/elementwise/gelu.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

// GELU differs from ReLU by -a·Φ(-a), where a = |x|, and its slope differs from a step by Φ(-a) - a·φ(a). In float32
// each has the form factor · 2^polynomial(a), fitted to an absolute error of 1.2e-7.

/// From here on, both differences are far below the rounding of 1, and count as zero.
template <class T>
inline constexpr T kGeluReach = sizeof(T) == 4 ? 6 : kMillsRatioReach;

/// 2^x in float32, to a relative error of 1e-7, if that is a normal number.
template <class D, class V>
HWY_INLINE V two_to_the(D d, V x) {
  constexpr float kTerms[] = {0.00132647564F, 0.00967152324F, 0.0555073395F, 0.240222424F, 0.693147004F, 1};
  const V rounder = hn::Set(d, kExponentRounder<float>);
  const V rounded = hn::Add(x, rounder);
  return hn::Mul(polynomial(d, hn::Sub(x, hn::Sub(rounded, rounder)), kTerms), power_of_two(d, rounded));
}

template <class D, class V>
HWY_INLINE V normal_tail(D d, V a) {
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    constexpr float kTerms[] = {4.51545975e-06F, -2.06757213e-05F, -0.000526345742F, 0.00754672615F,
                                -0.0528062694F,  -0.459115177F,    -1.1511153F,      -0.999999821F};
    return two_to_the(d, polynomial(d, a, kTerms));
  } else {
    return hn::Mul(exp_of(d, hn::Mul(hn::Mul(a, a), hn::Set(d, -0.5))), scaled_mills_ratio(d, a));
  }
}

template <class D, class V>
HWY_INLINE V slope_at_minus(D d, V a) {
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    constexpr float kRoot = 0.751791525F;
    constexpr float kTerms[] = {-1.8647861e-05F, 0.00033984732F, -0.00282164337F, 0.0146128908F,
                                -0.0546875671F,  -0.560732305F,  -0.383182138F,   -0.588404894F};
    return hn::Mul(hn::Sub(hn::Set(d, kRoot), a), two_to_the(d, polynomial(d, a, kTerms)));
  } else {
    const V peak = hn::Set(d, std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return hn::Mul(exp_of(d, hn::Mul(hn::Mul(a, a), hn::Set(d, -0.5))),
                   hn::NegMulAdd(a, peak, scaled_mills_ratio(d, a)));
  }
}

Loops gelu_loops() {
  return loops_of<1>([]<class D, class T = hn::TFromD<D>>(D d, auto x) HWY_ATTR {
    const auto a = hn::Abs(x);
    const auto relu = at_least(x, hn::Zero(d));
    return hn::IfThenElse(hn::Gt(a, hn::Set(d, kGeluReach<T>)), relu, hn::NegMulAdd(a, normal_tail(d, a), relu));
  });
}

Loops gelu_backward_loops() {
  return loops_of<2>([]<class D, class T = hn::TFromD<D>>(D d, auto g, auto x) HWY_ATTR {
    const auto a = hn::Abs(x);
    const auto slope = hn::IfThenZeroElse(hn::Gt(a, hn::Set(d, kGeluReach<T>)), slope_at_minus(d, a));
    return hn::Mul(g, hn::IfThenElse(hn::Gt(x, hn::Zero(d)), hn::Sub(hn::Set(d, 1), slope), slope));
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(gelu_loops);
HWY_EXPORT(gelu_backward_loops);

Value gelu_backward_gradient(const Value& node, const Value& g, size_t index) {
  const Value x = node.input(1);
  if (index == 0) return apply(node.op(), g, {x});
  // The density comes first in the product, so that a huge x gives zero and not zero times infinity.
  const Value density = std::numbers::inv_sqrtpi / std::numbers::sqrt2 * exp(-0.5 * square(x));
  return g * node.input(0) * (2 * density - density * x * x);
}

/// It multiplies its first input by GELU's slope at its second.
const ElementwiseOp kGeluBackward("gelu_backward", 2, PLAIT_LOOPS(gelu_backward_loops), gelu_backward_gradient);

const ElementwiseOp kGelu("gelu", 1, PLAIT_LOOPS(gelu_loops),
                          [](const Value& y, const Value& g, size_t) { return apply(kGeluBackward, g, {y.input(0)}); });

}  // namespace

Value gelu(const Arg& x, Gelu form) {
  if (form == Gelu::exact) return apply(kGelu, x);
  const Composite composite("gelu", x);
  // (1 + tanh(u)) / 2 is sigmoid(2u), in which nothing cancels.
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(x * (kScale + kScale * 0.044715 * square(x)));
}

}  // namespace plait
#endif

#include "plait/ops/elementwise/trigonometry.h"

#include <cmath>

#include "plait/ops/elementwise/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/elementwise/trigonometry.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Highway's functions have a limited range. The lanes beyond it, and only those, go to the standard library, so that
/// no result depends on its neighbours.
template <bool Cosine, class D, class V, class T = hn::TFromD<D>>
HWY_INLINE V sinusoid(D d, V x) {
  constexpr T kMaxAngle = 39000;
  const auto in_range = hn::Le(hn::Abs(x), hn::Set(d, kMaxAngle));
  const V angles = hn::IfThenElseZero(in_range, x);
  const V results = Cosine ? hn::Cos(d, angles) : hn::Sin(d, angles);
  if (HWY_LIKELY(hn::AllTrue(d, in_range))) return results;
  T lanes[kLanes<T>];
  hn::StoreU(x, d, lanes);
  for (T& lane : lanes) lane = Cosine ? std::cos(lane) : std::sin(lane);
  return hn::IfThenElse(in_range, results, hn::LoadU(d, lanes));
}

Loops sin_loops() {
  return loops_of<1>([](auto d, auto x) HWY_ATTR { return sinusoid<false>(d, x); });
}

Loops cos_loops() {
  return loops_of<1>([](auto d, auto x) HWY_ATTR { return sinusoid<true>(d, x); });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(sin_loops);
HWY_EXPORT(cos_loops);

const ElementwiseOp kSin("sin", 1, PLAIT_LOOPS(sin_loops),
                         [](const Value& y, const Value& g, size_t) { return g * cos(y.input(0)); });

const ElementwiseOp kCos("cos", 1, PLAIT_LOOPS(cos_loops),
                         [](const Value& y, const Value& g, size_t) { return -g * sin(y.input(0)); });

}  // namespace

Value sin(const Arg& x) { return apply(kSin, x); }
Value cos(const Arg& x) { return apply(kCos, x); }

}  // namespace plait
#endif

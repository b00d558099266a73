#include "plait/ops/elementwise/exponential.h"

#include <numbers>

#include "plait/graph/rewrite.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/elementwise/exponential.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

Loops exp_loops() {
  return loops_of<1>([](auto d, auto x) HWY_ATTR { return exp_of(d, x); });
}

Loops log_loops() {
  return loops_of<1>([](auto d, auto x) HWY_ATTR { return log_of(d, x); });
}

/// The quotient undoes the error of rounding 1 + x.
Loops log1p_loops() {
  return loops_of<1>([](auto d, auto x) HWY_ATTR {
    const auto one = hn::Set(d, 1);
    const auto sum = hn::Add(one, x);
    const auto added = hn::Sub(sum, one);
    const auto correction = hn::IfThenElse(hn::Eq(added, x), one, hn::Div(x, added));
    return hn::IfThenElse(hn::Eq(sum, one), x, hn::Mul(log_of(d, sum), correction));
  });
}

/// erf(x) for x ≥ 0.
template <class D, class V>
HWY_INLINE V erf_of_size(D d, V x) {
  const V one = hn::Set(d, 1);
  const V squared = hn::Mul(x, x);
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    // This is x·P(x²) / Q(x²), fitted to a relative error of 3.5e-7. From 3.92 on, the result rounds to 1.
    constexpr float kP[] = {2.05008305e-6F, 2.84883912e-4F, 3.76565886e-3F, 0.0527488523F, 0.19040741F, 1.12837915F};
    constexpr float kQ[] = {3.80917337e-5F, 1.16254615e-3F, 0.0149692999F, 0.114109506F, 0.502076914F, 1};
    const V quotient = hn::Div(hn::Mul(x, polynomial(d, squared, kP)), polynomial(d, squared, kQ));
    return hn::IfThenElse(hn::Ge(x, hn::Set(d, 3.92F)), one, at_most(quotient, one));
  } else {
    // Below 1, the difference from 1 would lose digits.
    constexpr double kTerms[] = {-7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07,
                                 1.6447424703317362e-06, -1.492473690741966e-05, 0.00012055294904839707,
                                 -0.0008548325975389692, 0.0052239776071164225,  -0.02686617064323777,
                                 0.11283791670945006,    -0.37612638903183543,   1.1283791670955126};
    const V a = at_most(hn::Mul(x, hn::Set(d, std::numbers::sqrt2)), hn::Set(d, kMillsRatioReach));
    const V tail = hn::Mul(exp_of(d, hn::Neg(squared)), scaled_mills_ratio(d, a));
    return hn::IfThenElse(hn::Lt(x, one), hn::Mul(x, polynomial(d, squared, kTerms)),
                          hn::NegMulAdd(tail, hn::Set(d, 2), one));
  }
}

Loops erf_loops() {
  return loops_of<1>([](auto d, auto x) HWY_ATTR { return hn::CopySign(erf_of_size(d, hn::Abs(x)), x); });
}

Loops pow_loops() {
  return loops_of<2>([](auto d, auto base, auto exponent) HWY_ATTR {
    const auto one = hn::Set(d, 1);
    const auto half = hn::Mul(exponent, hn::Set(d, 0.5));
    const auto is_one = hn::Or(hn::Eq(exponent, hn::Zero(d)), hn::Eq(hn::Abs(base), one));
    const auto size = hn::IfThenElse(is_one, one, exp_of(d, hn::Mul(exponent, log_of(d, hn::Abs(base)))));
    const auto for_whole_exponent = hn::IfThenElse(hn::Eq(half, hn::Floor(half)), size, hn::CopySignToAbs(size, base));
    const auto for_fraction = hn::IfThenElse(hn::And(hn::Lt(base, hn::Zero(d)), hn::IsFinite(base)), hn::NaN(d), size);
    return hn::IfThenElse(hn::Eq(exponent, hn::Floor(exponent)), for_whole_exponent, for_fraction);
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(exp_loops);
HWY_EXPORT(log_loops);
HWY_EXPORT(log1p_loops);
HWY_EXPORT(erf_loops);
HWY_EXPORT(pow_loops);

const ElementwiseOp kExp("exp", 1, PLAIT_LOOPS(exp_loops),
                         [](const Value& y, const Value& g, size_t) { return g * y; });

const ElementwiseOp kLog("log", 1, PLAIT_LOOPS(log_loops),
                         [](const Value& y, const Value& g, size_t) { return g / y.input(0); });

const ElementwiseOp kLog1p("log1p", 1, PLAIT_LOOPS(log1p_loops),
                           [](const Value& y, const Value& g, size_t) { return g / (1 + y.input(0)); });

const ElementwiseOp kPow("pow", 2, PLAIT_LOOPS(pow_loops), [](const Value& y, const Value& g, size_t index) {
  // Each `where` keeps 0 times infinity out of a gradient that is 0.
  const Value base = y.input(0);
  const Value exponent = y.input(1);
  if (index == 1) return g * y * log(where(base, base, 1.0));
  return g * exponent * pow(base, where(not_equal(exponent, 0.0) + not_equal(base, 0.0), exponent - 1, 0.0));
});

const ElementwiseOp kErf("erf", 1, PLAIT_LOOPS(erf_loops), [](const Value& y, const Value& g, size_t) {
  return 2 * std::numbers::inv_sqrtpi * g * exp(-square(y.input(0)));
});

/// Small whole powers are faster and more exact as products.
const RewriteRule kPowerByProducts("power-by-products", [](const Value& node, Rewriter& rewriter) {
  if (!node.is(kPow)) return Value();
  const Value base = rewriter[node.input(0)];
  const std::optional<double> exponent = constant_number(rewriter[node.input(1)]);
  if (exponent == 1.0) return broadcast_to(base, node.shape());
  if (exponent == 2.0) return broadcast_to(square(base), node.shape());
  return exponent == 3.0 ? broadcast_to(square(base) * base, node.shape()) : Value();
});

}  // namespace

const Op& pow_op() { return kPow; }
const Op& erf_op() { return kErf; }
const Op& exp_op() { return kExp; }

Value exp(const Arg& x) { return apply(kExp, x); }
Value log(const Arg& x) { return apply(kLog, x); }
Value log1p(const Arg& x) { return apply(kLog1p, x); }
Value pow(const Operand& base, const Operand& exponent) { return apply_mixed(kPow, {base, exponent}); }
Value erf(const Arg& x) { return apply(kErf, x); }

}  // namespace plait
#endif

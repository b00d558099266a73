// This file has the formulas of the ops that compound loops are made of. Each is named after its op.
#if defined(PLAIT_OPS_ELEMENTWISE_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_ELEMENTWISE_FORMULAS_INL_H
#undef PLAIT_OPS_ELEMENTWISE_FORMULAS_INL_H
#else
#define PLAIT_OPS_ELEMENTWISE_FORMULAS_INL_H
#endif

#include <limits>
#include <numbers>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE::formulas {

struct Add {
  static constexpr const char* kOp = "add";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return hn::Add(a, b); }
};

struct Subtract {
  static constexpr const char* kOp = "subtract";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return hn::Sub(a, b); }
};

struct Multiply {
  static constexpr const char* kOp = "multiply";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return hn::Mul(a, b); }
};

struct Square {
  static constexpr const char* kOp = "square";
  HWY_INLINE auto operator()(auto /*d*/, auto x) const { return hn::Mul(x, x); }
};

struct Minimum {
  static constexpr const char* kOp = "minimum";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return keeping_nan(b, at_most(a, b)); }
};

struct Maximum {
  static constexpr const char* kOp = "maximum";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return keeping_nan(b, at_least(a, b)); }
};

struct LessEqual {
  static constexpr const char* kOp = "less_equal";
  HWY_INLINE auto operator()(auto d, auto a, auto b) const { return hn::IfThenElseZero(hn::Le(a, b), hn::Set(d, 1)); }
};

struct Where {
  static constexpr const char* kOp = "where";
  HWY_INLINE auto operator()(auto d, auto condition, auto a, auto b) const {
    return hn::IfThenElse(hn::Eq(condition, hn::Zero(d)), b, a);
  }
};

struct Relu {
  static constexpr const char* kOp = "relu";
  HWY_INLINE auto operator()(auto d, auto x) const { return at_least(x, hn::Zero(d)); }
};

/// Writes exp(x) as power · numerator / denominator, where power is a power of two and the rest is Padé's
/// approximation. Sigmoid and tanh divide anyway, so it takes a third of the instructions of a full exp. `x` must
/// already lie where that power is normal or 0.
template <class T>
struct ExpParts {
  static constexpr int kDegree = sizeof(T) == 4 ? 3 : 6;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr T kLowest = -kBias * std::numbers::ln2_v<T>;
  static constexpr T kSaturated = 40;  // Both activations round to 1 from here on.

  HWY_INLINE explicit ExpParts(Vec<T> x) {
    const Vec<T> rounder = splat(kExponentRounder<T>);
    const Vec<T> rounded = hn::MulAdd(x, splat<T>(std::numbers::log2e_v<T>), rounder);
    power = power_of_two(Tag<T>(), rounded);
    const Vec<T> rest = less_twos(Tag<T>(), x, hn::Sub(rounded, rounder));

    // The polynomial is scaled so that the leading coefficient is 1, which makes the others whole numbers and spares a
    // multiplication.
    const Vec<T> squared = hn::Mul(rest, rest);
    Vec<T> sums[2];  // These hold the even and the odd powers.
    T coefficient = 1;
    PLAIT_UNROLLED
    for (int k = kDegree; k >= 0; --k) {
      Vec<T>& sum = sums[k % 2];
      sum = k >= kDegree - 1   ? splat(coefficient)
            : k == kDegree - 2 ? hn::MulAdd(rest, rest, splat(coefficient))
                               : hn::MulAdd(sum, squared, splat(coefficient));
      coefficient = coefficient * static_cast<T>(k * (2 * kDegree - k + 1)) / static_cast<T>(kDegree - k + 1);
    }
    numerator = hn::MulAdd(sums[1], rest, sums[0]);
    denominator = hn::NegMulAdd(sums[1], rest, sums[0]);
    difference = hn::Mul(sums[1], hn::Add(rest, rest));
  }

  Vec<T> power;
  Vec<T> numerator;
  Vec<T> denominator;
  Vec<T> difference;  ///< It is the numerator less the denominator.
};

struct Sigmoid {
  static constexpr const char* kOp = "sigmoid";
  template <class D, class Parts = ExpParts<hn::TFromD<D>>>
  HWY_INLINE auto operator()(D /*d*/, hn::Vec<D> x) const {
    const Parts exp(at_most(at_least(x, splat(Parts::kLowest)), splat(Parts::kSaturated)));
    return hn::Div(hn::Mul(exp.numerator, exp.power), hn::MulAdd(exp.numerator, exp.power, exp.denominator));
  }
};

struct Tanh {
  static constexpr const char* kOp = "tanh";
  template <class D, class Parts = ExpParts<hn::TFromD<D>>>
  HWY_INLINE auto operator()(D d, hn::Vec<D> x) const {
    const Parts exp(at_most(hn::Abs(hn::Add(x, x)), splat(Parts::kSaturated)));
    // This is exp - 1 over the same denominator, without the cancellation that would spoil small results.
    const auto excess = hn::MulAdd(exp.numerator, hn::Sub(exp.power, hn::Set(d, 1)), exp.difference);
    return hn::CopySign(hn::Div(excess, hn::MulAdd(exp.denominator, hn::Set(d, 2), excess)), x);
  }
};

struct ReluBackward {
  static constexpr const char* kOp = "relu_backward";
  HWY_INLINE auto operator()(auto d, auto g, auto y) const { return hn::IfThenZeroElse(hn::Le(y, hn::Zero(d)), g); }
};

struct SigmoidBackward {
  static constexpr const char* kOp = "sigmoid_backward";
  HWY_INLINE auto operator()(auto /*d*/, auto g, auto y) const { return hn::Mul(g, hn::NegMulAdd(y, y, y)); }
};

struct TanhBackward {
  static constexpr const char* kOp = "tanh_backward";
  HWY_INLINE auto operator()(auto d, auto g, auto y) const { return hn::Mul(g, hn::NegMulAdd(y, y, hn::Set(d, 1))); }
};

struct TanhCurvature {
  static constexpr const char* kOp = "tanh_curvature";
  HWY_INLINE auto operator()(auto d, auto a, auto b, auto y) const {
    return hn::Mul(hn::Mul(a, b), hn::Mul(y, hn::Set(d, -2)));
  }
};

}  // namespace plait::HWY_NAMESPACE::formulas
HWY_AFTER_NAMESPACE();

#endif

#include "plait/ops/elementwise/activations.h"

#include <numbers>

#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/elementwise/exponential.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/elementwise/activations.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/elementwise/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Writes exp(x) as power · (even + odd) / (even - odd), where power is a power of two and the rest is Padé's
/// approximation. Both activations divide anyway, so it takes a third of the instructions of a full exp. `x` must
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
    Vec<T> sums[2];
    T coefficient = 1;
    PLAIT_UNROLLED
    for (int k = kDegree; k >= 0; --k) {
      Vec<T>& sum = sums[k % 2];
      sum = k >= kDegree - 1   ? splat(coefficient)
            : k == kDegree - 2 ? hn::Add(squared, splat(coefficient))
                               : hn::MulAdd(sum, squared, splat(coefficient));
      coefficient = coefficient * static_cast<T>(k * (2 * kDegree - k + 1)) / static_cast<T>(kDegree - k + 1);
    }
    even = sums[0];
    odd = hn::Mul(sums[1], rest);
  }

  Vec<T> power;
  Vec<T> even;
  Vec<T> odd;
};

Loops sigmoid_loops() {
  return loops_of<1>([]<class D, class T = hn::TFromD<D>>(D, auto x) HWY_ATTR {
    using Parts = ExpParts<T>;
    const Parts exp(at_most(at_least(x, splat(Parts::kLowest)), splat(Parts::kSaturated)));
    const auto above = hn::Mul(hn::Add(exp.even, exp.odd), exp.power);
    return hn::Div(above, hn::Add(above, hn::Sub(exp.even, exp.odd)));
  });
}

Loops tanh_loops() {
  return loops_of<1>([]<class D, class T = hn::TFromD<D>>(D d, auto x) HWY_ATTR {
    const ExpParts<T> exp(at_most(hn::Abs(hn::Add(x, x)), splat(ExpParts<T>::kSaturated)));
    // This is exp - 1 over the same denominator, without the cancellation that would spoil small results.
    const auto excess =
        hn::MulAdd(hn::Add(exp.even, exp.odd), hn::Sub(exp.power, hn::Set(d, 1)), hn::Add(exp.odd, exp.odd));
    return hn::CopySign(hn::Div(excess, hn::MulAdd(hn::Sub(exp.even, exp.odd), hn::Set(d, 2), excess)), x);
  });
}

Loops relu_loops() { return loops_of<1>(formulas::Relu()); }

Loops softplus_loops() {
  return loops_of<1>([](auto d, auto x) HWY_ATTR {
    return hn::Add(at_least(x, hn::Zero(d)), hn::Log1p(d, exp_of(d, hn::Neg(hn::Abs(x)))));
  });
}

Loops sigmoid_backward_loops() { return loops_of<2>(formulas::SigmoidBackward()); }

Loops tanh_backward_loops() { return loops_of<2>(formulas::TanhBackward()); }

Loops tanh_curvature_loops() { return loops_of<3>(formulas::TanhCurvature()); }

Loops relu_backward_loops() { return loops_of<2>(formulas::ReluBackward()); }

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(sigmoid_loops);
HWY_EXPORT(tanh_loops);
HWY_EXPORT(relu_loops);
HWY_EXPORT(softplus_loops);
HWY_EXPORT(sigmoid_backward_loops);
HWY_EXPORT(tanh_backward_loops);
HWY_EXPORT(tanh_curvature_loops);
HWY_EXPORT(relu_backward_loops);

// A backward op multiplies its first input by an activation's slope, which it computes from the activation's output,
// its second input. So the activation's own input need not be kept.

Value same_slope(const Value& backward, const Value& g) { return apply(backward.op(), g, {backward.input(1)}); }

const ElementwiseOp kSigmoidBackward("sigmoid_backward", 2, PLAIT_LOOPS(sigmoid_backward_loops),
                                     [](const Value& node, const Value& g, size_t index) {
                                       return index == 0 ? same_slope(node, g)
                                                         : g * node.input(0) * (1 - 2 * node.input(1));
                                     });

/// It is -2·a·b·y, the gradient of tanh_backward for y. As one op, it leaves no partial products to be kept, and all
/// its own gradients are the same op again.
const ElementwiseOp kTanhCurvature(
    "tanh_curvature", 3, PLAIT_LOOPS(tanh_curvature_loops), [](const Value& node, const Value& g, size_t index) {
      return apply(node.op(), g, {node.input(index == 0 ? 1 : 0), node.input(index == 2 ? 1 : 2)});
    });

const ElementwiseOp kTanhBackward("tanh_backward", 2, PLAIT_LOOPS(tanh_backward_loops),
                                  [](const Value& node, const Value& g, size_t index) {
                                    return index == 0 ? same_slope(node, g) : apply(kTanhCurvature, g, node.inputs());
                                  });

const ElementwiseOp kReluBackward("relu_backward", 2, PLAIT_LOOPS(relu_backward_loops),
                                  [](const Value& node, const Value& g, size_t index) {
                                    return index == 0 ? same_slope(node, g) : Value();
                                  });

Value by_backward_op(const Value& y, const Value& g, size_t /*index*/) { return apply(*traits_of(y).backward, g, {y}); }

const ElementwiseOp kSigmoid("sigmoid", 1, PLAIT_LOOPS(sigmoid_loops), by_backward_op,
                             {.nondecreasing = true, .backward = &kSigmoidBackward});

const ElementwiseOp kTanh("tanh", 1, PLAIT_LOOPS(tanh_loops), by_backward_op,
                          {.nondecreasing = true, .backward = &kTanhBackward});

const ElementwiseOp kRelu("relu", 1, PLAIT_LOOPS(relu_loops), by_backward_op,
                          {.nondecreasing = true, .backward = &kReluBackward});

const ElementwiseOp kSoftplus("softplus", 1, PLAIT_LOOPS(softplus_loops),
                              [](const Value& y, const Value& g, size_t) { return g * sigmoid(y.input(0)); },
                              {.nondecreasing = true});

}  // namespace

const ElementwiseOp& sigmoid_op() { return kSigmoid; }
const ElementwiseOp& tanh_op() { return kTanh; }
const ElementwiseOp& relu_op() { return kRelu; }
const ElementwiseOp& softplus_op() { return kSoftplus; }

Value sigmoid(const Arg& x) { return apply(kSigmoid, x); }
Value tanh(const Arg& x) { return apply(kTanh, x); }
Value relu(const Arg& x) { return apply(kRelu, x); }
Value softplus(const Arg& x) { return apply(kSoftplus, x); }

Value leaky_relu(const Arg& x, double slope) {
  const Composite composite("leaky_relu", x);
  return where(x > 0, x, slope * x);
}

Value silu(const Arg& x) {
  const Composite composite("silu", x);
  return x * sigmoid(x);
}

}  // namespace plait
#endif

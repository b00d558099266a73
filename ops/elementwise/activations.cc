#include "plait/ops/elementwise/activations.h"

#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/elementwise/exponential.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/elementwise/activations.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/elementwise/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

Loops sigmoid_loops() { return loops_of<1>(formulas::Sigmoid()); }

Loops tanh_loops() { return loops_of<1>(formulas::Tanh()); }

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

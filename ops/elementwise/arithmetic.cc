#include "plait/ops/elementwise/arithmetic.h"

#include "plait/graph/rewrite.h"
#include "plait/ops/elementwise/comparison.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/elementwise/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/elementwise/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

Loops subtract_loops() { return loops_of<2>(formulas::Subtract()); }

Loops multiply_loops() { return loops_of<2>(formulas::Multiply()); }

Loops divide_loops() {
  return loops_of<2>([](auto, auto a, auto b) HWY_ATTR { return hn::Div(a, b); });
}

Loops negate_loops() {
  return loops_of<1>([](auto, auto x) HWY_ATTR { return hn::Neg(x); });
}

Loops square_loops() { return loops_of<1>(formulas::Square()); }

Loops sqrt_loops() {
  return loops_of<1>([](auto, auto x) HWY_ATTR { return hn::Sqrt(x); });
}

Loops abs_loops() {
  return loops_of<1>([](auto, auto x) HWY_ATTR { return hn::Abs(x); });
}

Loops sign_loops() {
  return loops_of<1>([](auto d, auto x) HWY_ATTR {
    return hn::IfThenElse(hn::Gt(hn::Abs(x), hn::Zero(d)), hn::CopySignToAbs(hn::Set(d, 1), x), x);
  });
}

Loops minimum_loops() { return loops_of<2>(formulas::Minimum()); }

Loops maximum_loops() { return loops_of<2>(formulas::Maximum()); }

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(subtract_loops);
HWY_EXPORT(multiply_loops);
HWY_EXPORT(divide_loops);
HWY_EXPORT(negate_loops);
HWY_EXPORT(square_loops);
HWY_EXPORT(sqrt_loops);
HWY_EXPORT(abs_loops);
HWY_EXPORT(sign_loops);
HWY_EXPORT(minimum_loops);
HWY_EXPORT(maximum_loops);

// The gradients multiply constants by `g` first. It is often a scalar, and then that product costs nothing.

const ElementwiseOp kSubtract("subtract", 2, PLAIT_LOOPS(subtract_loops),
                              [](const Value&, const Value& g, size_t index) { return index == 0 ? g : -g; });

const ElementwiseOp kMultiply("multiply", 2, PLAIT_LOOPS(multiply_loops),
                              [](const Value& y, const Value& g, size_t index) { return g * y.input(1 - index); });

const ElementwiseOp kDivide("divide", 2, PLAIT_LOOPS(divide_loops), [](const Value& y, const Value& g, size_t index) {
  return index == 0 ? g / y.input(1) : -(g / y.input(1)) * y;
});

const ElementwiseOp kNegate("negate", 1, PLAIT_LOOPS(negate_loops),
                            [](const Value&, const Value& g, size_t) { return -g; });

const ElementwiseOp kSquare("square", 1, PLAIT_LOOPS(square_loops),
                            [](const Value& y, const Value& g, size_t) { return 2 * g * y.input(0); });

const ElementwiseOp kSqrt("sqrt", 1, PLAIT_LOOPS(sqrt_loops),
                          [](const Value& y, const Value& g, size_t) { return 0.5 * g / y; });

const ElementwiseOp kAbs("abs", 1, PLAIT_LOOPS(abs_loops),
                         [](const Value& y, const Value& g, size_t) { return g * sign(y.input(0)); });

const ElementwiseOp kSign("sign", 1, PLAIT_LOOPS(sign_loops), nullptr);

Value gradient_of_chosen(const Value& first_chosen, const Value& g, size_t index) {
  return index == 0 ? where(first_chosen, g, 0.0) : where(first_chosen, 0.0, g);
}

const ElementwiseOp kMinimum("minimum", 2, PLAIT_LOOPS(minimum_loops),
                             [](const Value& y, const Value& g, size_t index) {
                               return gradient_of_chosen(y.input(0) <= y.input(1), g, index);
                             });

const ElementwiseOp kMaximum("maximum", 2, PLAIT_LOOPS(maximum_loops),
                             [](const Value& y, const Value& g, size_t index) {
                               return gradient_of_chosen(y.input(0) >= y.input(1), g, index);
                             });

const RewriteRule kTimesOne("times-one", [](const Value& node, Rewriter& rewriter) {
  if (!node.is(kMultiply) && !node.is(kDivide)) return Value();
  const std::vector<Value> factors = rewriter.inputs(node);
  if (constant_number(factors[1]) == 1.0) return broadcast_to(factors[0], node.shape());
  return node.is(kMultiply) && constant_number(factors[0]) == 1.0 ? broadcast_to(factors[1], node.shape()) : Value();
});

/// The gradient of a square makes 2·(n / x) or 2·(n·x) with a scalar n. Doubling n instead saves a pass over x.
const RewriteRule kDoubleTheNumber("double-the-number", [](const Value& node, Rewriter& rewriter) {
  if (!node.is(kMultiply) || constant_number(node.input(0)) != 2.0) return Value();
  const Value inner = node.input(1);
  if ((!inner.is(kMultiply) && !inner.is(kDivide)) || !rewriter.used_once(inner) || inner.input(0).rank() > 0 ||
      inner.rank() == 0 || inner.shape() != node.shape())
    return Value();
  return apply(inner.op(), rewriter[node.input(0)] * rewriter[inner.input(0)], {rewriter[inner.input(1)]});
});

}  // namespace

const ElementwiseOp& subtract_op() { return kSubtract; }
const ElementwiseOp& multiply_op() { return kMultiply; }
const ElementwiseOp& divide_op() { return kDivide; }
const ElementwiseOp& square_op() { return kSquare; }
const ElementwiseOp& sqrt_op() { return kSqrt; }
const ElementwiseOp& minimum_op() { return kMinimum; }
const ElementwiseOp& maximum_op() { return kMaximum; }

Value operator-(const Operand& a, const Operand& b) { return apply_mixed(kSubtract, {a, b}); }
Value operator*(const Operand& a, const Operand& b) { return apply_mixed(kMultiply, {a, b}); }
Value operator/(const Operand& a, const Operand& b) { return apply_mixed(kDivide, {a, b}); }
Value operator-(const Arg& x) { return apply(kNegate, x); }
Value square(const Arg& x) { return apply(kSquare, x); }
Value sqrt(const Arg& x) { return apply(kSqrt, x); }
Value abs(const Arg& x) { return apply(kAbs, x); }
Value sign(const Arg& x) { return apply(kSign, x); }
Value minimum(const Operand& a, const Operand& b) { return apply_mixed(kMinimum, {a, b}); }
Value maximum(const Operand& a, const Operand& b) { return apply_mixed(kMaximum, {a, b}); }

Value clip(const Arg& x, const Operand& low, const Operand& high) {
  const Composite call("clip", x);
  return minimum(maximum(x, low), high);
}

}  // namespace plait
#endif

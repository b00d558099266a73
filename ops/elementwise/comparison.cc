#include "plait/ops/elementwise/comparison.h"

#include "plait/graph/rewrite.h"
#include "plait/ops/elementwise/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/elementwise/comparison.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/elementwise/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

Loops less_loops() {
  return loops_of<2>([](auto d, auto a, auto b) HWY_ATTR { return hn::IfThenElseZero(hn::Lt(a, b), hn::Set(d, 1)); });
}

Loops less_equal_loops() { return loops_of<2>(formulas::LessEqual()); }

Loops equal_loops() {
  return loops_of<2>([](auto d, auto a, auto b) HWY_ATTR { return hn::IfThenElseZero(hn::Eq(a, b), hn::Set(d, 1)); });
}

Loops where_loops() { return loops_of<3>(formulas::Where()); }

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(less_loops);
HWY_EXPORT(less_equal_loops);
HWY_EXPORT(equal_loops);
HWY_EXPORT(where_loops);

const ElementwiseOp kLess("less", 2, PLAIT_LOOPS(less_loops), nullptr);
const ElementwiseOp kLessEqual("less_equal", 2, PLAIT_LOOPS(less_equal_loops), nullptr);
const ElementwiseOp kEqual("equal", 2, PLAIT_LOOPS(equal_loops), nullptr);

const ElementwiseOp kWhere("where", 3, PLAIT_LOOPS(where_loops), [](const Value& y, const Value& g, size_t index) {
  if (index == 0) return Value();
  return index == 1 ? where(y.input(0), g, 0.0) : where(y.input(0), 0.0, g);
});

/// The gradient of a clip asks whether max(x, low) ≤ high. Asking that of x spares keeping the maximum.
const RewriteRule kCompareUnclipped("compare-unclipped", [](const Value& node, Rewriter& rewriter) {
  if (!node.is(kLessEqual)) return Value();
  const Value raised = rewriter[node.input(0)];
  const Value high = rewriter[node.input(1)];
  if (!raised.is(maximum_op())) return Value();
  const std::optional<double> lowest = constant_number(raised.input(1));
  const std::optional<double> highest = constant_number(high);
  return lowest && highest && *lowest <= *highest ? broadcast_to(raised.input(0) <= high, node.shape()) : Value();
});

}  // namespace

const ElementwiseOp& less_equal_op() { return kLessEqual; }
const ElementwiseOp& equal_op() { return kEqual; }
const ElementwiseOp& where_op() { return kWhere; }

Value operator<(const Operand& a, const Operand& b) { return apply_mixed(kLess, {a, b}); }
Value operator<=(const Operand& a, const Operand& b) { return apply_mixed(kLessEqual, {a, b}); }
Value operator>(const Operand& a, const Operand& b) { return b < a; }
Value operator>=(const Operand& a, const Operand& b) { return b <= a; }
Value equal(const Operand& a, const Operand& b) { return apply_mixed(kEqual, {a, b}); }
Value not_equal(const Operand& a, const Operand& b) { return equal({equal(a, b), a.site}, 0.0); }
Value where(const Operand& condition, const Operand& a, const Operand& b) {
  return apply_mixed(kWhere, {condition, a, b});
}

}  // namespace plait
#endif

#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// A comparison gives 1 where it holds and 0 elsewhere, as reals, and has no gradient.

Value operator<(const Operand& a, const Operand& b);
Value operator<=(const Operand& a, const Operand& b);
Value operator>(const Operand& a, const Operand& b);
Value operator>=(const Operand& a, const Operand& b);
Value equal(const Operand& a, const Operand& b);
Value not_equal(const Operand& a, const Operand& b);

/// Gives `a` where `condition` is not zero, and `b` elsewhere.
Value where(const Operand& condition, const Operand& a, const Operand& b);

// Code that looks for these nodes in a graph asks `node.is(op)`.
const ElementwiseOp& less_equal_op();
const ElementwiseOp& equal_op();
const ElementwiseOp& where_op();

}  // namespace plait

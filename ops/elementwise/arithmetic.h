#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// All of these work element by element, and broadcast as NumPy does. `+` is in graph/builtins/builtins.h.

Value operator-(const Operand& a, const Operand& b);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);
Value operator-(const Arg& x);

Value square(const Arg& x);
Value sqrt(const Arg& x);
Value abs(const Arg& x);
/// Gives -1, 0 or 1.
Value sign(const Arg& x);

/// The result is NaN if either operand is. At a tie, `a` gets the gradient.
Value minimum(const Operand& a, const Operand& b);
Value maximum(const Operand& a, const Operand& b);

/// Limits `x` to the range from `low` to `high`.
Value clip(const Arg& x, const Operand& low, const Operand& high);

// Code that looks for these nodes in a graph asks `node.is(op)`.
const ElementwiseOp& subtract_op();
const ElementwiseOp& multiply_op();
const ElementwiseOp& divide_op();
const ElementwiseOp& square_op();
const ElementwiseOp& sqrt_op();
const ElementwiseOp& minimum_op();
const ElementwiseOp& maximum_op();

}  // namespace plait

#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

Value sigmoid(const Arg& x);
Value tanh(const Arg& x);
/// max(x, 0). NaN stays NaN.
Value relu(const Arg& x);
/// log(1 + exp(x)), finite for every finite x.
Value softplus(const Arg& x);

// Code that looks for these nodes in a graph asks `node.is(op)`.
const ElementwiseOp& sigmoid_op();
const ElementwiseOp& tanh_op();
const ElementwiseOp& relu_op();
const ElementwiseOp& softplus_op();

}  // namespace plait

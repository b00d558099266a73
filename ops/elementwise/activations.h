#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

Value sigmoid(const Arg& x);
Value tanh(const Arg& x);
/// max(x, 0). NaN stays NaN.
Value relu(const Arg& x);
/// log(1 + exp(x)), finite for every finite x.
Value softplus(const Arg& x);
/// x where it is positive, and slope·x elsewhere.
Value leaky_relu(const Arg& x, double slope = 0.01);
/// x·sigmoid(x).
Value silu(const Arg& x);

enum class Gelu { exact, tanh };

/// x·Φ(x), where Φ is the standard normal distribution function, or the usual approximation of Φ by tanh.
Value gelu(const Arg& x, Gelu form = Gelu::exact);

// Code that looks for these nodes in a graph asks `node.is(op)`.
const ElementwiseOp& sigmoid_op();
const ElementwiseOp& tanh_op();
const ElementwiseOp& relu_op();
const ElementwiseOp& softplus_op();

}  // namespace plait

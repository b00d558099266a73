#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

Value sigmoid(const Arg& x);
Value tanh(const Arg& x);
/// max(x, 0). NaN stays NaN.
Value relu(const Arg& x);
/// log(1 + exp(x)), finite for every finite x.
Value softplus(const Arg& x);

/// The op of `sigmoid`, for code that looks for its nodes with `node.is(op)`.
const Op& sigmoid_op();

}  // namespace plait

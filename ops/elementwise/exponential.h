#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

Value exp(const Arg& x);
Value log(const Arg& x);
/// log(1 + x), accurate also for tiny x.
Value log1p(const Arg& x);
Value pow(const Operand& base, const Operand& exponent);
/// Gauss's error function.
Value erf(const Arg& x);

// Code that looks for these nodes in a graph asks `node.is(op)`.
const Op& exp_op();
const Op& pow_op();
const Op& erf_op();

}  // namespace plait

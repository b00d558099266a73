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

/// The op of `exp`, for code that looks for its nodes with `node.is(op)`.
const Op& exp_op();

}  // namespace plait

#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};

/// The product of two matrices, or of stacks of them: [..., m, k] by [..., k, n], with the leading axes broadcast as
/// NumPy does. A transposition swaps the last two axes. If either operand is one matrix, the node is "matmul", with the
/// flags "transpose_a" and "transpose_b".
Value matmul(const Arg& a, const Value& b, MatmulOptions options = {});

}  // namespace plait

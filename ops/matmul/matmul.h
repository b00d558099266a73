#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};

/// The product of two matrices. An `a` of more axes that is not transposed is a stack of rows: [..., k] by [k, n].
/// Its node is "matmul", with the flags "transpose_a" and "transpose_b".
Value matmul(const Arg& a, const Value& b, MatmulOptions options = {});

}  // namespace plait

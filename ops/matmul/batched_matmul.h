#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

/// Transposes each matrix of a stack, by swapping the last two axes.
Value transpose_matrices(const Arg& x);

/// The products of two stacks of matrices, whose leading axes broadcast. Its node is "batched_matmul", with the flag
/// "transpose_a". There is none for `b`, whose rows our GEMM wants contiguous: a transposition of `b` is a node of its
/// own, which often merges with the one that split the heads of an attention.
Value batched_matmul(const Arg& a, const Value& b, bool transpose_a = false);
const Op& batched_matmul_op();

}  // namespace plait

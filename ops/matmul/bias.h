#pragma once

#include "plait/graph/rewrite.h"

namespace plait {

// A matmul or a convolution may take a bias as a third input. It has one number for each column, with which its sums
// start.

/// Checks the operands of a product whose result has `columns` columns: two, and perhaps a bias.
void check_bias(const Application& application, Dim columns);

/// Rewrites `op(a, b) + bias` as `op(a, b, bias)`.
Value absorb_bias(const Op& op, const Value& node, Rewriter& rewriter);

}  // namespace plait

#pragma once

#include "plait/graph/op.h"

namespace plait {

/// The sizes of a matmul node: [rows, steps] by [steps, columns], once the transposes are done.
struct MatmulSizes {
  MatmulSizes(const Value& a, const Value& b, const Attributes& attributes)
      : transpose_a(attributes.flag("transpose_a")),
        transpose_b(attributes.flag("transpose_b")),
        by_weights(attributes.flag("by_weights")),
        rows(a.shape()[transpose_a ? 1 : 0]),
        steps(a.shape()[transpose_a ? 0 : 1]),
        columns(b.shape()[transpose_b ? 0 : 1]) {}

  explicit MatmulSizes(const Value& node) : MatmulSizes(node.input(0), node.input(1), node.attributes()) {}

  bool transpose_a;
  bool transpose_b;
  bool by_weights;  ///< Threads share out the rows of the weights, and not those of the batch.
  Dim rows;
  Dim steps;
  Dim columns;
};

/// Transposing a matrix takes as long as multiplying this many rows by it.
inline constexpr double kRowsToPay = 16;

/// The share of the processor's multiplications that dot products of this length make use of.
double use_in_dots(int64_t steps, DType dtype);

Kernel matmul_kernel(const KernelSpec& spec);

}  // namespace plait

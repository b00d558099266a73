#pragma once

// ONNX's images have their channels first, and plait's have them last, so a convolution is imported between two
// transposes. These functions move each transpose past the ops that follow, until it meets its inverse and cancels, or
// reaches some weights, which are then stored transposed.

#include <functional>
#include <vector>

#include "plait/frontends/onnx/common/tensors.h"

namespace plait::onnx_files {

using Formula = std::function<Value(const Values& operands)>;

/// These work like `transpose` and `reshape`, but merge with an earlier one, and return `x` if nothing changes.
Value permuted(const Value& x, const Dims& order);
Value reshaped(const Value& x, const Shape& shape);

/// A value without its last transpose, if it ends in one. "Logical" axes are those after the transpose.
struct Stored {
  explicit Stored(const Value& logical);

  /// The stored axis for a logical axis. A negative logical axis counts from the last.
  int64_t axis(int64_t logical_axis) const;
  /// Puts the axes of another value of the same rank into the stored order.
  Value alike(const Value& other) const;
  /// Puts the axes of a result that was computed from `value` back into the logical order.
  Value logical(const Value& result) const { return permuted(result, order); }

  Value value;
  Dims order;
};

/// Computes an elementwise formula in the stored layout of its largest operand.
Value elementwise(const Values& operands, const Formula& formula);

/// Multiplies `a` by the matrix `b`. If `a` is a flattened transpose, the rows of `b` are permuted instead.
Value dense_product(const Value& a, const Value& b);

/// Copies the inputs of `draft` and all that its outputs need. A parameter that is only read through reshapes and
/// transposes is stored in the layout that they give it.
Graph settle_layouts(const Graph& draft, DType precision);

}  // namespace plait::onnx_files

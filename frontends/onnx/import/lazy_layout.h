#pragma once

// ONNX's images have their channels first, and plait's have them last, so a convolution is imported between two
// transposes. These functions move each transpose past the ops that follow, until it meets its inverse and cancels, or
// reaches some weights, which are then stored transposed. ONNX's sequences have time before the batch, and are treated
// alike, because only values whose first axis is the batch can be cut into tiles.

#include <functional>
#include <optional>
#include <vector>

#include "plait/frontends/onnx/common/tensors.h"

namespace plait::onnx_files {

using Formula = std::function<Value(const Values& operands)>;

/// These work like `transpose` and `reshape`, but merge with an earlier one, and return `x` if nothing changes.
Value permuted(const Value& x, const Dims& order);
Value reshaped(const Value& x, const Shape& shape);

/// If the rows of a matrix were joined from time and the batch, this gives it as [time, batch, columns].
Value as_sequences(const Value& matrix);

/// Moves one axis to the position `to`, and keeps the order of the others.
Value moved_axis(const Value& x, int from, int to);
/// The position of the batch axis, if the shape has exactly one.
std::optional<int> batch_axis(const Shape& shape);
/// Moves the batch axis, if there is one, to the front.
Value rows_first(const Value& x);
/// Adds leading axes of size 1 until `x` has that rank.
Value with_rank(const Value& x, int rank);
/// Adds an axis of size 1 at that position of the result.
Value with_unit_axis(const Value& x, int axis);
Value without_axes(const Value& x, Dims axes);

/// These work like `slice` and `concat`, in the stored layout.
Value part_of(const Value& x, int64_t axis, int64_t begin, int64_t end);
Value joined(Values parts, int64_t axis);

/// A value without its last transpose, if it ends in one, and with its batch axis first. "Logical" axes are ONNX's.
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

/// Copies `inputs` and all that the outputs of `draft` need. A parameter that is only read through reshapes and
/// transposes is stored in the layout that they give it.
Graph settle_layouts(const Graph& draft, const Values& inputs, DType precision);

}  // namespace plait::onnx_files

#pragma once

// ONNX's images have their channels first and ours last. So a convolution is imported between two transpositions, and
// these functions push each one onwards, until it meets its inverse or can be done once and for all to some weights.

#include <functional>
#include <vector>

#include "plait/graph/graph.h"

namespace plait::onnx_files {

using Values = std::vector<Value>;
using Formula = std::function<Value(const Values& operands)>;

/// `count` integers, counting up from `first`.
Dims sequence(int64_t count, int64_t first = 0);

/// Like `transpose` and `reshape`, but they absorb one of their kind, and give `x` if nothing changes.
Value permuted(const Value& x, const Dims& order);
Value reshaped(const Value& x, const Shape& shape);

/// A value as it lies in memory before its last transposition, if it has one.
struct Stored {
  explicit Stored(const Value& logical);

  /// The stored axis for one of the logical value, which counts from the last if negative.
  int64_t axis(int64_t logical_axis) const;
  /// Another value of the logical rank, with its axes in the stored order.
  Value alike(const Value& other) const;
  /// A result computed from `value`, with its axes in the logical order.
  Value logical(const Value& result) const { return permuted(result, order); }

  Value value;
  Dims order;
};

/// An elementwise formula, computed in the stored layout of its largest operand.
Value elementwise(const Values& operands, const Formula& formula);

/// matmul(a, b) for a matrix `b`. If `a` is a flattened transposition, the rows of `b` are permuted instead.
Value dense_product(const Value& a, const Value& b);

/// A graph with the inputs of `draft` and all that its outputs need. A parameter that is only read through reshapes and
/// transpositions is stored the way they leave it.
Graph settle_layouts(const Graph& draft, DType precision);

}  // namespace plait::onnx_files

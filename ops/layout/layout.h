#pragma once

#include <limits>

#include "plait/graph/builtins/builtins.h"

namespace plait {

// These ops move elements without changing them. They take reals or integers; a negative axis counts from the last.

/// One size may be -1, for whatever is left. `{batch * 28, 28}` is allowed, and still runs tile by tile.
Value reshape(const Arg& x, const Shape& shape);
/// Keeps the first axis and joins the others.
Value flatten(const Arg& x);

/// Axis i of the result is axis `order[i]` of `x`. Without an order, the axes are reversed.
Value transpose(const Arg& x, const Dims& order = {});

inline constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();

/// Takes the positions from `begin` up to `end` along a fixed-size axis, which count from its end if negative.
Value slice(const Arg& x, int64_t axis, int64_t begin, int64_t end = kToEnd);

Value concat(const std::vector<Value>& parts, int64_t axis, Site site = Site::current());
/// Joins values of one shape along a new axis, which has the position `axis` in the result.
Value stack(const std::vector<Value>& parts, int64_t axis, Site site = Site::current());

/// Cuts a fixed-size axis into parts of the given sizes, which must add up to its own.
std::vector<Value> split(const Arg& x, const Dims& sizes, int64_t axis);
/// Cuts it into parts of one size. The last part may be smaller.
std::vector<Value> split(const Arg& x, int64_t size, int64_t axis);

/// Adds `before[axis]` and `after[axis]` elements of `fill` to each axis.
Value pad(const Arg& x, const Dims& before, const Dims& after, double fill = 0);

/// Works like numpy.take: the axis is replaced by the axes of the integer `indices`. A run throws if one is out of
/// range.
Value gather(const Arg& x, const Value& indices, int64_t axis = 0);

/// Returns `x`, which `grad` then treats as a constant.
Value stop_gradient(const Arg& x);

/// Converts integers to reals.
Value to_real(const Arg& x);

/// Converts reals to integers, rounded towards zero and limited to ±2⁶². NaN becomes 0.
Value to_integer(const Arg& x);

// Code that looks for these nodes in a graph asks `node.is(op)`.
const Op& pad_op();
const Op& reshape_op();
const Op& slice_op();
const Op& stop_gradient_op();
const Op& transpose_op();

}  // namespace plait

#pragma once

// ONNX has one operator for reals and integers alike, where plait has two ops. These functions choose between them.
// Integers never pass through reals, which would round them from 2²⁴ on.

#include "plait/frontends/onnx/common/element_type.h"
#include "plait/ops/elementwise/integer.h"

namespace plait::onnx_files {

/// The functions of two numbers are the same for both kinds.
using Operation = IntegerFunction;

inline bool is_integer(const Value& x) { return x.type().kind == Kind::integer; }
Value as_real(const Value& x);
/// A scalar constant of the same kind as `like`.
Value number_like(const Value& like, int64_t number);

/// Applies an operation to two reals or to two integers, with broadcasting. The result has their kind.
Value combine(Operation operation, const Value& a, const Value& b);
Value combine(Operation operation, const Value& a, int64_t b);
Value negated(const Value& x);
Value absolute_value(const Value& x);

/// Reduces `x` by applying `operation` to the halves of each axis until one element is left. The axes are kept.
Value reduce_by_halves(Operation operation, const Value& x, const Dims& axes);

/// Makes the result of int64 arithmetic wrap around as it does in `type`. Reals are returned as they are.
Value wrapped(const Value& x, ElementType type);

/// ONNX's Cast. A run throws for a real that the integer type cannot hold, for which ONNX defines no result.
Value cast(const Value& x, ElementType from, ElementType to);

}  // namespace plait::onnx_files

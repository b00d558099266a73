#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// With no axes listed, these functions reduce over all of them. `keep_axes` leaves each reduced axis in place, with
// size 1.

Value sum(const Arg& x, const Dims& axes = {}, bool keep_axes = false);
Value mean(const Arg& x, const Dims& axes = {}, bool keep_axes = false);
/// Equal maxima share the gradient. NaN stays NaN.
Value max(const Arg& x, const Dims& axes = {}, bool keep_axes = false);
Value min(const Arg& x, const Dims& axes = {}, bool keep_axes = false);
/// log Σ exp(x), without overflow. Where all the terms are -∞, the result is -∞ and their gradient is 0.
Value logsumexp(const Arg& x, const Dims& axes = {}, bool keep_axes = false);

/// The running sums along an axis: y[i] = x[0] + ... + x[i]. With `reverse`, they run from the end.
Value cumsum(const Arg& x, int64_t axis, bool reverse = false);

/// The position of the first maximum along an axis, as an integer.
Value argmax(const Arg& x, int64_t axis = -1);

/// Sums `count` neighbours along an axis whose ends are joined: y[i] = x[i + first] + ... + x[i + first + count - 1].
Value cyclic_sum(const Arg& x, int64_t axis, int64_t first, int64_t count);

}  // namespace plait

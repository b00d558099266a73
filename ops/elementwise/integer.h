#pragma once

// Exact arithmetic on integer values, which imported models need. The other ops compute only with reals.

#include "plait/graph/graph.h"

namespace plait {

/// Model files store these numbers, so new functions go at the end.
enum class IntegerFunction : int64_t {
  add,  ///< A sum, a difference or a product wraps around at 64 bits.
  subtract,
  multiply,
  divide,  ///< The quotient is rounded towards zero. A run throws if the divisor is 0.
  modulo,  ///< The result has the sign of the divisor, as with Python's %.
  power,   ///< A run throws if the result does not fit into 64 bits.
  minimum,
  maximum,
  equal,  ///< A comparison gives the integer 1 where it holds, and 0 elsewhere.
  less,
  less_equal,
};

/// Applies `function` to two integer values element by element, broadcasting as NumPy does.
Value integer_binary(IntegerFunction function, const Arg& a, const Value& b);

/// What `checked_integer` does with a real that is not whole.
enum class Fractions { refused, truncated };

/// The reals or integers of `x` as integers. A run throws if one is NaN or lies outside `min` to `max`. A
/// `refusal` takes the place of the usual message.
Value checked_integer(const Arg& x, int64_t min, int64_t max, Fractions fractions = Fractions::refused,
                      const std::string& refusal = "");

}  // namespace plait

#pragma once

#include <optional>

#include "plait/graph/graph.h"

namespace plait {

// These help an idiom to take a formula apart. It is also looked for before constants are folded, so they work out for
// themselves the constants that it must know.

/// The elements of a value that is computed from constants alone.
std::optional<Tensor> known_elements(const Value& value, DType precision);

/// The same for a value with one element.
std::optional<double> known_number(const Value& value);

/// If `node` applies the commutative `op` to a known number and a value of its own shape, these are the two.
std::optional<std::pair<Value, double>> with_number(const Value& node, const Op& op);

}  // namespace plait

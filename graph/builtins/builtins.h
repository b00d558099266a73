#pragma once

#include <optional>

#include "plait/graph/builtins/state.h"
#include "plait/graph/op.h"

namespace plait {

// The few ops that the graph, autodiff and the executor know by name.

const Op& input_op();          ///< Attributes: "shape", and the flag "integer".
const Op& parameter_op();      ///< Attributes: "shape", and the flags "decayed" and "state".
const Op& constant_op();       ///< Attribute: "values".
const Op& cell_argument_op();  ///< A state or an input as the cell of a scan sees it, with an input's attributes.
const Op& batch_size_op();
const Op& add_op();
const Op& broadcast_to_op();  ///< Attribute: "shape".
const Op& sum_to_op();        ///< Attribute: "shape".
const Op& result_op();        ///< Attribute: "index".

/// One result of a node that has several. No other op can read such a node.
Value result_of(const Arg& node, size_t index);
size_t result_index(const Value& result);

/// Whether the value is an input, a parameter or a constant, which a program is given and does not compute.
bool is_leaf(const Value& value);

/// The number in a constant that has one element.
std::optional<double> constant_number(const Value& value);

Value operator+(const Operand& a, const Operand& b);

/// `x` repeated to fill `shape`, by NumPy's rules.
Value broadcast_to(const Arg& x, const Shape& shape);

/// Zeros in the shape of `x`. They do not depend on `x`, so a program need not compute it.
Value zeros_like(const Arg& x);

/// `x` summed over the axes along which `shape` would be broadcast to give the shape of `x`.
Value sum_to(const Arg& x, const Shape& shape);

}  // namespace plait

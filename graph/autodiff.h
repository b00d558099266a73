#pragma once

#include <vector>

#include "plait/graph/graph.h"

// Each derivative here is made of new nodes of the same graph, which can be used, saved and differentiated like any
// others. It may be taken with respect to any real values, and is zero where there is no dependence.
namespace plait {

/// The gradients of the scalar `loss`.
std::vector<Value> grad(const Arg& loss, const std::vector<Value>& with_respect_to);
Value grad(const Arg& loss, const Value& with_respect_to);
inline std::vector<Value> grad(const Arg& loss, std::initializer_list<Value> with_respect_to) {
  return grad(loss, std::vector<Value>(with_respect_to));
}

/// The vector-Jacobian product: the gradients for `x` when the gradient `upstream` arrives at `y`. `upstream` must
/// broadcast to the shape of `y`.
std::vector<Value> vjp(const Arg& y, const std::vector<Value>& x, const Value& upstream);
Value vjp(const Arg& y, const Value& x, const Value& upstream);

/// The Jacobian-vector product: how fast `y` changes when `x` moves along `tangent`, which must broadcast to its shape.
Value jvp(const Arg& y, const std::vector<Value>& x, const std::vector<Value>& tangent);
Value jvp(const Arg& y, const Value& x, const Value& tangent);

/// The Hessian-vector product: how fast the gradient of the scalar `loss` changes when `x` moves along `tangent`.
std::vector<Value> hvp(const Arg& loss, const std::vector<Value>& x, const std::vector<Value>& tangent);
Value hvp(const Arg& loss, const Value& x, const Value& tangent);

/// The reverse walk that all of the above are made of, for use in gradient rules. Each output has an upstream gradient
/// of its own shape. A source that no output depends on gets an empty Value.
std::vector<Value> backpropagate(const std::vector<Value>& outputs, const std::vector<Value>& upstreams,
                                 const std::vector<Value>& sources);

}  // namespace plait

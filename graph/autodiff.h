#pragma once

#include <vector>

#include "plait/graph/graph.h"

namespace plait {

/// The gradients of the scalar `loss` with respect to any real values of its graph, as new nodes of that graph. They
/// can be used, saved and differentiated like any others. A value that `loss` does not depend on gets zeros.
std::vector<Value> grad(const Arg& loss, const std::vector<Value>& with_respect_to);

Value grad(const Arg& loss, const Value& with_respect_to);

inline std::vector<Value> grad(const Arg& loss, std::initializer_list<Value> with_respect_to) {
  return grad(loss, std::vector<Value>(with_respect_to));
}

}  // namespace plait

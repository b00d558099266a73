#pragma once

#include <optional>
#include <vector>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/value.h"

namespace plait {

/// For each id up to the last of `nodes`, the id of the first node that applies the same op to the same values.
/// `nodes` include their ancestors, in order. Only nodes of one class are twins, and a node without a class has none.
std::vector<int> first_twins(const std::vector<Value>& nodes, FunctionRef<std::optional<int>(const Value&)> class_of);

}  // namespace plait

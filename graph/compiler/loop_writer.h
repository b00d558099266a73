#pragma once

#include <vector>

#include "plait/graph/compiler/compound_loop.h"
#include "plait/graph/compiler/fusion.h"

namespace plait {

/// The shape of the loop that could compute a task: its own, or that of the parts that it joins. It is null if no
/// loop can.
const Shape* loop_shape(const Task& task);

/// The loop for a fusion whose tasks all have one loop shape, and whose inputs and outputs are listed.
FusedLoop write_loop(const Fusion& fusion, const std::vector<Task>& tasks, const std::vector<CompoundLoop>& compounds);

}  // namespace plait

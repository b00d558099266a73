#pragma once

#include <optional>
#include <vector>

#include "plait/graph/compiler/fused_loop.h"
#include "plait/graph/compiler/stages.h"

namespace plait {

/// Tasks that run as one kernel: a single one with its results, or elementwise ones in one loop.
struct Fusion {
  std::vector<TaskId> tasks;
  std::vector<TaskId> inputs;   ///< The tasks that the kernel reads, in the order in which it takes them.
  std::vector<TaskId> outputs;  ///< Those of `tasks` that something outside the fusion reads.
  std::optional<FusedLoop> loop;
};

/// Each stage's fusions, in an order fit to run. With `join` false, each task stays alone.
std::vector<std::vector<Fusion>> fuse(const Staging& staging, bool join);

}  // namespace plait

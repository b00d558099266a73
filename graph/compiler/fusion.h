#pragma once

#include <optional>
#include <vector>

#include "plait/graph/compiler/fused_loop.h"
#include "plait/graph/compiler/stages.h"

namespace plait {

/// Tasks that run as one kernel: a single one, or elementwise ones in one loop.
struct Group {
  std::vector<int> tasks;
  std::vector<int> inputs;   ///< The tasks that the kernel reads, in the order in which it takes them.
  std::vector<int> outputs;  ///< Those of `tasks` that something outside the group reads.
  std::optional<FusedLoop> loop;
};

/// Each stage's groups, in an order fit to run. With `join` false, each task stays alone.
std::vector<std::vector<Group>> fuse(const Staging& staging, bool join);

}  // namespace plait

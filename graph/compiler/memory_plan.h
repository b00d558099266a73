#pragma once

#include <cstdint>
#include <vector>

namespace plait {

/// A buffer that is in use from one step to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
  /// A buffer at least as large whose last step is this one's first, and whose place this one takes; or -1.
  int inherits = -1;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Lays buffers out in one block of memory, each on a cache line, so that none overlaps another while both are in use.
MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes);

}  // namespace plait

#pragma once

#include <cstdint>
#include <vector>

namespace plait {

/// A buffer that is in use from one time to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
  /// The buffer whose place this one takes, or -1. It is at least as large, and its last time is this one's first.
  int inherits = -1;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Lays buffers out in one block of memory, each on a cache line, so that none overlaps another while both are in use.
MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes);

}  // namespace plait

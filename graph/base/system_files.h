#pragma once

// These read what Linux's /proc and /sys say about this process and its machine. Tests pass their own `root`.

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>

namespace plait {

struct CgroupLimits {
  int64_t cores = std::numeric_limits<int64_t>::max();
  int64_t memory_bytes = std::numeric_limits<int64_t>::max();
};

/// The tightest limits of the process's control groups, of version 1 or 2, and of all groups that contain those.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

/// The size in bytes of the smallest second-level cache of any core, if the system lists caches.
std::optional<int64_t> read_smallest_l2_cache(const std::filesystem::path& root = "/");

}  // namespace plait

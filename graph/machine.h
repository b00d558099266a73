#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace plait {

/// The cores that this process may use, given its affinity and its container's CPU quota.
int available_threads();

/// The bytes of memory that this process may use, given its container's limit.
int64_t available_memory();

/// The size in bytes of one core's second-level cache.
int64_t core_cache_size();

inline constexpr int64_t kCacheLine = 64;

constexpr int64_t ceil_div(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return ceil_div(count, unit) * unit; }

/// Uninitialized memory that starts on a cache line. Throws, before asking, for more than the machine has.
std::shared_ptr<std::byte> allocate(int64_t bytes);

}  // namespace plait

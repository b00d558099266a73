#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace plait {

/// The number of logical processors that this process may use, given its affinity and its container's CPU quota.
int available_threads();

/// The bytes of memory that this process may use, given its container's limit.
int64_t available_memory();

/// The size in bytes of a core's second-level cache. Where cores differ it is the smallest, so that plans, and with
/// them the bits of results, do not depend on the core that asks.
int64_t core_cache_size();

inline constexpr int64_t kCacheLine = 64;

constexpr int64_t ceil_div(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return ceil_div(count, unit) * unit; }

/// Allocates uninitialized memory that starts on a cache line. Throws for more than the machine has.
std::shared_ptr<std::byte> allocate(int64_t bytes);

/// Copies into memory that other cores have read. Plain stores would fetch each line back from them before replacing
/// it, which between the dies of one processor takes five times as long.
void copy_for_other_cores(const void* from, int64_t bytes, void* to);

}  // namespace plait

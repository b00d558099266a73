#include "plait/graph/base/machine.h"

#include <oneapi/tbb/info.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "plait/graph/base/error.h"
#include "plait/graph/base/system_files.h"

namespace plait {
namespace {

const CgroupLimits& own_cgroup_limits() {
  static const CgroupLimits limits = read_cgroup_limits();
  return limits;
}

/// This serves a system without /sys. The C library describes the core on which the program started, so its answer is
/// used only if all cores are alike.
int64_t cache_size_from_libc() {
  constexpr int64_t kUsualCacheSize = 512 << 10;
#if defined(__x86_64__)
  constexpr unsigned kHybridBit = 1U << 15;
  unsigned other = 0;
  unsigned features = 0;
  if (__get_cpuid_count(7, 0, &other, &other, &other, &features) != 0 && (features & kHybridBit) != 0) {
    return kUsualCacheSize;
  }
#endif
  const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : kUsualCacheSize;
}

}  // namespace

int available_threads() {
  static const int64_t threads = std::min<int64_t>(tbb::info::default_concurrency(), own_cgroup_limits().cores);
  return static_cast<int>(threads);
}

int64_t available_memory() {
  static const int64_t bytes =
      std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), own_cgroup_limits().memory_bytes);
  return bytes;
}

int64_t core_cache_size() {
  static const int64_t bytes = read_smallest_l2_cache().value_or(cache_size_from_libc());
  return bytes;
}

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  if (bytes > available_memory()) {
    fail("out of memory: ", bytes >> 20, " MiB are needed, and this machine has ", available_memory() >> 20);
  }
  // Huge pages spare page faults and TLB misses, and keep a buffer from colliding with itself in the cache.
  const bool huge = bytes >= kHugePage / 4;
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), huge ? kHugePage : kCacheLine);
  // glibc's aligned_alloc often cannot reuse the block that the same request has just freed, so a loop that returns
  // large tensors would hold a dozen of them. Those are aligned here instead.
  size_t room = size + kHugePage;
  void* const block = huge ? std::malloc(room) : std::aligned_alloc(kCacheLine, size);
  if (block == nullptr) fail("out of memory: could not get ", bytes >> 20, " MiB more");
  void* start = block;
  if (huge) madvise(std::align(kHugePage, size, start, room), size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [block](std::byte* /*start*/) { std::free(block); }};
}

void copy_for_other_cores(const void* from, int64_t bytes, void* to) {
#if defined(__x86_64__)
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
#else
  std::memcpy(to, from, bytes);
#endif
}

}  // namespace plait

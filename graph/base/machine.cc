#include "plait/graph/base/machine.h"

#include <oneapi/tbb/info.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

#include "plait/graph/base/error.h"

namespace plait {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

/// The smallest `limit(folder)` over this process's control group and the groups that contain it.
template <class Limit>
int64_t tightest_group_limit(const Limit& limit) {
  const std::filesystem::path root = "/sys/fs/cgroup";
  int64_t tightest = limit(root);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4); !group.empty(); group = group.parent_path()) {
      tightest = std::min(tightest, limit(root / group));
    }
  }
  return tightest;
}

/// A file that is absent, or says "max" or -1, sets no limit.
int64_t read_limit(const std::filesystem::path& file) {
  int64_t limit = 0;
  std::ifstream(file) >> limit;
  return limit > 0 ? limit : kUnlimited;
}

int64_t cpu_quota(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu/cpu.cfs_period_us") >> period;
  }
  // Rounded down: our threads wait for one another, so one that is throttled stalls them all.
  return quota > 0 && period > 0 ? std::max<int64_t>(1, quota / period) : kUnlimited;
}

int64_t memory_quota(const std::filesystem::path& group) {
  return std::min(read_limit(group / "memory.max"), read_limit(group / "memory/memory.limit_in_bytes"));
}

}  // namespace

int available_threads() {
  static const int64_t threads = std::min<int64_t>(tbb::info::default_concurrency(), tightest_group_limit(cpu_quota));
  return static_cast<int>(threads);
}

int64_t available_memory() {
  static const int64_t bytes =
      std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), tightest_group_limit(memory_quota));
  return bytes;
}

int64_t core_cache_size() {
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : 512 << 10;
}

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  if (bytes > available_memory()) {
    fail("out of memory: ", bytes >> 20, " MiB are needed, and this machine has ", available_memory() >> 20);
  }
  // Huge pages spare page faults and TLB misses, and keep a buffer from colliding with itself in the cache.
  const int64_t alignment = bytes >= kHugePage / 4 ? kHugePage : kCacheLine;
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), alignment);
  void* memory = std::aligned_alloc(alignment, size);
  if (memory == nullptr) fail("out of memory: could not get ", bytes >> 20, " MiB more");
  if (alignment == kHugePage) madvise(memory, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

void publish(const void* from, int64_t bytes, void* to) {
#if defined(__x86_64__)
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
#else
  std::memcpy(to, from, bytes);
#endif
}

}  // namespace plait

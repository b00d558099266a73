#include "plait/frontends/mpi/cores.h"

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <future>

#include "plait/graph/base/machine.h"

namespace plait::mpi {
namespace {

int64_t count_allowed_cores() { return std::ranges::count(allowed_cores(), 1); }

/// Binds the calling thread to all the cores that its container or job has.
int64_t count_cores_when_unbound() {
  cpu_set_t all;
  std::memset(&all, 0xff, sizeof all);
  sched_setaffinity(0, sizeof all, &all);
  return count_allowed_cores();
}

}  // namespace

std::vector<int> allowed_cores() {
  cpu_set_t mask{};
  sched_getaffinity(0, sizeof mask, &mask);
  std::vector<int> allowed(CPU_SETSIZE);
  for (size_t core = 0; core < allowed.size(); ++core) allowed[core] = CPU_ISSET(core, &mask) ? 1 : 0;
  return allowed;
}

int fair_threads(std::span<const int> allowed, std::span<const int> claims, int ranks) {
  constexpr double kRounding = 1e-6;
  double share = kRounding;
  for (size_t core = 0; core < allowed.size(); ++core) share += allowed[core] > 0 ? 1.0 / claims[core] : 0;
  // A container's quota is for all its ranks together.
  const bool has_quota = available_threads() < std::ranges::count(allowed, 1);
  return std::clamp(static_cast<int>(share), 1, std::max(available_threads() / (has_quota ? ranks : 1), 1));
}

bool is_pinned() {
  bool has_siblings = false;
  std::ifstream("/sys/devices/system/cpu/smt/active") >> has_siblings;
  const int64_t cores = count_allowed_cores();
  return cores <= (has_siblings ? 2 : 1) && cores < std::async(std::launch::async, count_cores_when_unbound).get();
}

}  // namespace plait::mpi

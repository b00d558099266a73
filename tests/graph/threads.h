#pragma once

#include <atomic>
#include <bit>
#include <chrono>
#include <functional>
#include <limits>
#include <thread>

#include "plait/graph/base/team.h"

namespace plait {

/// Whether the calling thread rounds denormal results to zero.
inline bool flushes_denormals() {
  const volatile float smallest = std::numeric_limits<float>::min();
  return std::bit_cast<uint32_t>(smallest / 4) == 0;
}

/// Runs `job` as each part, and returns whether all parts met, which takes a thread for each.
inline bool runs_all_parts_at_once(
    Team& team, const std::function<void()>& job = [] {}) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  std::atomic<int> arrived = 0;
  std::atomic<int> met = 0;
  team.run(team.size(), [&](int /*part*/) {
    job();
    ++arrived;
    while (arrived < team.size() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    if (arrived == team.size()) ++met;
  });
  return met == team.size();
}

}  // namespace plait

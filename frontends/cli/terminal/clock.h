#pragma once

#include <ctime>

namespace plait::cli {

/// Seconds from some fixed moment, in ticks of a few milliseconds. It is quick enough to ask after the shortest step.
inline double coarse_seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace plait::cli

#pragma once

#include <chrono>
#include <memory>
#include <unordered_map>
#include <vector>

#include "plait/graph/planner/plan.h"
#include "plait/graph/runtime/profile.h"

namespace plait {

/// Adds its own lifetime to a total, if it is given one.
class Stopwatch {
 public:
  explicit Stopwatch(double* seconds)
      : seconds_(seconds), start_(seconds != nullptr ? Clock::now() : Clock::time_point()) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() {
    if (seconds_ != nullptr) *seconds_ += std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  double* seconds_;
  Clock::time_point start_;
};

/// Times the runs of one plan, and adds them to a `Profile`. Without a profile it does nothing.
class Profiler {
 public:
  Profiler(const Plan& plan, std::shared_ptr<Profile> profile);

  Stopwatch time(const Launch& launch, int group) { return watch(&launch, group); }
  Stopwatch time_scatter(const Stage& stage, int group) { return watch(&stage.tiling, group); }
  Stopwatch time_finish(const Stage& stage) { return watch(&stage.sums, 0); }
  Stopwatch time_stream() { return watch(&plan_.streams, 0); }

  /// Counts a run on this many rows, and moves the times so far into the profile.
  void end_run(int64_t rows);
  /// Moves the times so far into the profile.
  void flush();

 private:
  struct Timer {
    struct alignas(128) Seconds {
      double value = 0;
    };

    Profile::Line* line = nullptr;
    std::vector<Seconds> groups;  ///< Each group's total has a cache line to itself.
  };

  Stopwatch watch(const void* subject, int group) {
    return Stopwatch(profile_ ? &timers_.at(subject).groups[group].value : nullptr);
  }

  const Plan& plan_;
  std::shared_ptr<Profile> profile_;
  Profile::Entry* entry_ = nullptr;
  std::unordered_map<const void*, Timer> timers_;  // A timer is found by the part of the plan that it times.
};

}  // namespace plait

#pragma once

#include <cstdint>
#include <memory>

#include "plait/graph/base/function_ref.h"

namespace plait {

/// The calling thread and some of TBB's workers, which stay awake between jobs that follow one another closely.
/// A job's parts are fixed by their number, not by who runs them, so results do not depend on the schedule.
class Team {
 public:
  static constexpr int kMaxThreads = 1024;

  /// 0 means all the threads that the process may use.
  explicit Team(int threads = 0);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return size_; }

  /// Calls `job(part)` for each part below `parts`, at most `size()`, with denormals flushed to zero; then rethrows
  /// what the lowest failing part threw. Parts must not wait for each other: while the team is busy, the caller runs
  /// them all.
  void run(int parts, FunctionRef<void(int part)> job);

  /// How many parts are worth waking for a pass over `elements` numbers.
  static int parts_for(int64_t elements, int threads);
  int parts_for(int64_t elements) const { return parts_for(elements, size_); }

  /// Calls `job(part, begin, end)` on `parts_for(count)` consecutive ranges that cover `count` elements.
  void run_ranges(int64_t count, FunctionRef<void(int part, int64_t begin, int64_t end)> job);

 private:
  struct Crew;

  int size_;
  std::shared_ptr<Crew> crew_;
};

}  // namespace plait

#pragma once

#include <cstdint>
#include <memory>

#include "plait/graph/base/function_ref.h"

namespace plait {

/// Runs the parts of a job in parallel, on the calling thread and on threads from the process's pool. Those spin
/// between jobs that follow one another closely, and the caller runs any part that no pool thread takes. A part is
/// defined by its number and not by the thread that runs it, so results do not depend on the schedule.
///
/// A team may be used and destroyed on any thread, inside the host program's TBB tasks, and in a forked child.
class Team {
 public:
  static constexpr int kMaxThreads = 1024;

  /// A `threads` of 0 means all the threads that the process may use.
  explicit Team(int threads = 0);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return size_; }

  /// Calls `job(part)` for each part below `parts`, which is at most `size()`, under `FlushDenormals`. Then it rethrows
  /// what the lowest failing part threw. Parts must not wait for each other, because one thread may run them all, as
  /// it does when the team is busy with another job.
  void run(int parts, FunctionRef<void(int part)> job);

  /// The number of parts that pays for a pass over `elements` numbers.
  static int parts_for(int64_t elements, int threads);
  int parts_for(int64_t elements) const { return parts_for(elements, size_); }

  /// Calls `job(part, begin, end)` on `parts_for(count)` consecutive ranges that cover `count` elements.
  void run_ranges(int64_t count, FunctionRef<void(int part, int64_t begin, int64_t end)> job);

 private:
  struct State;

  int size_;
  std::unique_ptr<State> state_;
};

}  // namespace plait

#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <vector>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/base/machine.h"

namespace plait {

/// The place where a team offers one part of each job. A pool thread that is assigned to the slot polls it, so the same
/// core runs that part of job after job and keeps its data in the cache. Any other thread may take the part too.
struct alignas(2 * kCacheLine) JobSlot {
  enum class State : uint8_t { idle, offered, taken };

  /// Runs the offered part and returns true, unless there is none or another thread was faster.
  bool try_run();

  std::atomic<State> state = State::idle;
  /// The pool's generation while the slot has a thread or is queued for one, and otherwise 0.
  std::atomic<uint32_t> assigned_in = 0;
  std::atomic<bool> closed = false;
  int part = 0;
  const FunctionRef<void(int)>* job = nullptr;
  std::exception_ptr error;
};

/// The threads that all teams of the process share. They run nothing but plait's jobs, so they are independent of the
/// host program's TBB tasks and floating-point mode. They are not TBB's workers, which would tie a job to
/// the caller's task context, do not survive a fork, and synchronize where ThreadSanitizer cannot see it. Their number
/// stays below tbb::global_control's limit.
class ThreadPool {
 public:
  static ThreadPool& instance();

  /// A number that changes in a forked child. The parent's threads do not exist there, so whatever was marked with an
  /// earlier generation counts as free.
  uint32_t generation() const { return generation_; }

  /// Assigns a thread to each slot that has none, as soon as one is free.
  void request_threads(std::span<JobSlot> slots);

  /// Returns once no thread will touch the slots again.
  void close(std::span<JobSlot> slots);

 private:
  explicit ThreadPool(uint32_t generation);

  bool start_thread();
  void thread_main();
  void poll(JobSlot& slot) const;
  void rebalance();

  const uint32_t generation_;
  /// Whether more slots want a thread than may have one. Threads then move on instead of spinning.
  std::atomic<bool> oversubscribed_ = false;

  alignas(kCacheLine) std::mutex mutex_;
  std::condition_variable slot_queued_;
  std::condition_variable slot_left_;
  std::vector<JobSlot*> queue_;
  int max_threads_ = 0;
  int threads_ = 0;
  int polling_threads_ = 0;
};

}  // namespace plait

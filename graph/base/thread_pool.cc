#include "plait/graph/base/thread_pool.h"

#include <hwy/cache_control.h>
#include <oneapi/tbb/global_control.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <new>

#include "plait/graph/base/denormals.h"
#include "plait/graph/base/team.h"
#include "plait/graph/base/tuning.h"

namespace plait {
namespace {

constexpr auto kSpinTime = std::chrono::microseconds(tuning::kSpinMicroseconds);
constexpr int kSpinsPerClockRead = 64;
/// A thread ends after it has slept this long without work.
constexpr auto kIdleTime = std::chrono::seconds(5);

}  // namespace

bool JobSlot::try_run() {
  State expected = State::offered;
  if (state.load(std::memory_order_relaxed) != expected ||
      !state.compare_exchange_strong(expected, State::taken, std::memory_order_acquire)) {
    return false;
  }
  try {
    (*job)(part);
  } catch (...) {
    error = std::current_exception();
  }
  state.store(State::idle, std::memory_order_release);
  return true;
}

ThreadPool::ThreadPool(uint32_t generation) : generation_(generation) { queue_.reserve(Team::kMaxThreads); }

ThreadPool& ThreadPool::instance() {
  // The pool is never destroyed, because its threads may still be running when the process exits.
  static ThreadPool* const pool = [] {
    const auto restart_in_child = [] {
      // A child inherits a locked mutex, and condition variables that count the parent's sleeping threads.
      ThreadPool& inherited = instance();
      const uint32_t generation = inherited.generation_ + 1;
      inherited.queue_ = std::vector<JobSlot*>();
      inherited.mutex_.unlock();
      new (&inherited) ThreadPool(generation);
    };
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); }, restart_in_child);
    return new ThreadPool(1);
  }();
  return *pool;
}

void ThreadPool::request_threads(std::span<JobSlot> slots) {
  const std::lock_guard lock(mutex_);
  // TBB takes a lock of its own here, and holding ours keeps a fork from copying that one while it is locked. Pool
  // threads never ask TBB, whose globals are destroyed at exit.
  const size_t allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  max_threads_ = static_cast<int>(std::min<size_t>(allowed, Team::kMaxThreads)) - 1;
  for (JobSlot& slot : slots) {
    if (slot.assigned_in == generation_) continue;
    slot.assigned_in = generation_;
    queue_.push_back(&slot);
    rebalance();
  }
}

void ThreadPool::close(std::span<JobSlot> slots) {
  std::unique_lock lock(mutex_);
  for (JobSlot& slot : slots) {
    slot.closed = true;
    if (std::erase(queue_, &slot) > 0) slot.assigned_in = 0;
  }
  rebalance();
  const auto is_assigned = [&](const JobSlot& slot) { return slot.assigned_in == generation_; };
  slot_left_.wait(lock, [&] { return std::ranges::none_of(slots, is_assigned); });
}

/// Starts and wakes threads for the queued slots, as far as the limit allows. The caller holds the mutex.
void ThreadPool::rebalance() {
  const int wanted = polling_threads_ + static_cast<int>(queue_.size());
  while (threads_ < std::min(wanted, max_threads_) && start_thread()) ++threads_;
  const int usable = std::min(threads_, max_threads_);
  if (usable == 0) {
    // No thread would ever take these slots, so their teams must ask again.
    for (JobSlot* slot : queue_) slot->assigned_in = 0;
    queue_.clear();
  }
  oversubscribed_ = polling_threads_ + std::ssize(queue_) > usable;
  if (!queue_.empty() && polling_threads_ < usable) slot_queued_.notify_one();
}

bool ThreadPool::start_thread() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  // The calling thread may be pinned to one core, and a new thread would inherit that.
  if (cpu_set_t cores; sched_getaffinity(getpid(), sizeof cores, &cores) == 0) {
    pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
  }
  // The new thread inherits this mask, which leaves signals for the process to the host program's threads.
  sigset_t blocked;
  sigset_t callers_mask;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF}) sigdelset(&blocked, own);
  pthread_sigmask(SIG_SETMASK, &blocked, &callers_mask);
  const auto run = [](void* pool) -> void* {
    static_cast<ThreadPool*>(pool)->thread_main();
    return nullptr;
  };
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, run, this) == 0;
  pthread_sigmask(SIG_SETMASK, &callers_mask, nullptr);
  pthread_attr_destroy(&attributes);
  return started;
}

void ThreadPool::thread_main() {
  const FlushDenormals flush;
  std::unique_lock lock(mutex_);
  while (slot_queued_.wait_for(lock, kIdleTime, [&] { return !queue_.empty() && polling_threads_ < max_threads_; })) {
    JobSlot& slot = *queue_.front();
    queue_.erase(queue_.begin());
    ++polling_threads_;
    rebalance();
    lock.unlock();
    poll(slot);
    lock.lock();
    --polling_threads_;
    slot.assigned_in = 0;
    // A part that was offered while this thread was leaving has not asked for another thread.
    if (slot.state == JobSlot::State::offered) {
      slot.assigned_in = generation_;
      queue_.push_back(&slot);
    }
    rebalance();
    slot_left_.notify_all();
  }
  --threads_;
}

void ThreadPool::poll(JobSlot& slot) const {
  using Clock = std::chrono::steady_clock;
  auto deadline = Clock::now() + kSpinTime;
  do {
    bool worked = false;
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      if (slot.try_run()) worked = true;
      hwy::Pause();
    }
    if (worked) deadline = Clock::now() + kSpinTime;
  } while (Clock::now() < deadline && !slot.closed && !oversubscribed_);
}

}  // namespace plait

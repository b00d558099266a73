#include "plait/graph/base/team.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "plait/graph/base/denormals.h"
#include "plait/graph/base/error.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/thread_pool.h"
#include "plait/graph/base/tuning.h"

namespace plait {
namespace {

void await_idle(const JobSlot& slot) {
  constexpr int64_t kSpinsBeforeYielding = 4096;
  for (int64_t spins = 0; slot.state.load(std::memory_order_acquire) != JobSlot::State::idle; ++spins) {
    if (spins < kSpinsBeforeYielding) {
      hwy::Pause();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace

struct Team::State {
  explicit State(int size) : slots(size) {
    for (int part = 0; part < size; ++part) slots[part].part = part;
  }

  /// The slot of part 0 never gets a pool thread, since the caller runs that part.
  std::vector<JobSlot> slots;
  /// The pool's generation while a job is running, and otherwise 0.
  std::atomic<uint32_t> busy_in = 0;
};

Team::Team(int threads) : size_(threads == 0 ? std::min(available_threads(), kMaxThreads) : threads) {
  if (size_ < 1 || size_ > kMaxThreads) {
    fail("the number of threads must be from 1 to ", kMaxThreads, ", not ", threads);
  }
  state_ = std::make_unique<State>(size_);
}

Team::~Team() {
  if (size_ > 1) ThreadPool::instance().close(state_->slots);
}

void Team::run(int parts, FunctionRef<void(int)> job) {
  const FlushDenormals flush;
  if (parts > size_) fail("a team of ", size_, " threads cannot run ", parts, " parts");
  ThreadPool& pool = ThreadPool::instance();
  const uint32_t generation = pool.generation();
  if (parts <= 1 || state_->busy_in.exchange(generation, std::memory_order_acquire) == generation) {
    for (int part = 0; part < parts; ++part) job(part);
    return;
  }
  const std::span<JobSlot> slots = std::span(state_->slots).first(parts);
  bool lacks_threads = false;
  for (JobSlot& slot : slots) {
    slot.job = &job;
    slot.error = nullptr;
    slot.state.store(JobSlot::State::offered, std::memory_order_release);
    // This is read at once, before the polling thread takes the slot's cache line away.
    if (slot.part > 0 && slot.assigned_in.load(std::memory_order_relaxed) != generation) lacks_threads = true;
  }
  if (lacks_threads) pool.request_threads(slots.subspan(1));
  for (JobSlot& slot : slots) slot.try_run();
  std::exception_ptr first_error;
  for (JobSlot& slot : slots) {
    await_idle(slot);
    if (slot.error && !first_error) first_error = std::exchange(slot.error, nullptr);
  }
  state_->busy_in.store(0, std::memory_order_release);
  if (first_error) std::rethrow_exception(first_error);
}

int Team::parts_for(int64_t elements, int threads) {
  return static_cast<int>(std::clamp<int64_t>(elements / tuning::kMinElementsPerThread, 1, threads));
}

void Team::run_ranges(int64_t count, FunctionRef<void(int, int64_t, int64_t)> job) {
  const int parts = parts_for(count);
  const int64_t share = round_up(ceil_div(count, parts), kCacheLine);
  run(parts, [&](int part) { job(part, std::min(count, part * share), std::min(count, (part + 1) * share)); });
}

}  // namespace plait

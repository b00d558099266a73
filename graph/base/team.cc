#include "plait/graph/base/team.h"

#include <hwy/cache_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "plait/graph/base/denormals.h"
#include "plait/graph/base/error.h"
#include "plait/graph/base/machine.h"

namespace plait {
namespace {

using Job = FunctionRef<void(int)>;

/// One part of the current job. It is meant for its own worker, whose cache holds that part's data from the last job,
/// but any thread may take it: TBB does not promise us workers.
struct alignas(2 * kCacheLine) Seat {
  enum class State : uint8_t { idle, offered, taken };

  bool try_run(int part) {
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

  std::atomic<State> state = State::idle;
  std::atomic<bool> has_worker = false;
  std::atomic<bool> dismissed = false;
  const Job* job = nullptr;
  std::exception_ptr error;
};

constexpr int kSpinsPerCheck = 64;

/// A worker's task: it serves its seat until no job has come for a while. Waking a thread costs as much as a whole
/// small training step, so it must not sleep between steps.
void attend(Seat& seat, int part) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kPatience = std::chrono::microseconds(500);
  const FlushDenormals flush;
  for (auto leave = Clock::now() + kPatience; Clock::now() < leave && !seat.dismissed;) {
    bool worked = false;
    for (int spin = 0; spin < kSpinsPerCheck; ++spin) {
      if (seat.try_run(part)) worked = true;
      hwy::Pause();
    }
    if (worked) leave = Clock::now() + kPatience;
  }
  seat.has_worker = false;
}

void await_idle(const Seat& seat) {
  constexpr int64_t kSpinsBeforeYielding = 4096;
  for (int64_t spins = 0; seat.state.load(std::memory_order_acquire) != Seat::State::idle; ++spins) {
    if (spins < kSpinsBeforeYielding) {
      hwy::Pause();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace

struct Team::Crew {
  // TBB prints a warning for an arena larger than it can fill. The caller runs the parts that find no worker.
  explicit Crew(int size) : arena(std::min(size, tbb::info::default_concurrency())), seats(size) {}

  void offer(int part, const Job& job) {
    Seat& seat = seats[part];
    seat.job = &job;
    seat.state.store(Seat::State::offered, std::memory_order_release);
    if (part > 0 && !seat.has_worker.load(std::memory_order_relaxed) && !seat.has_worker.exchange(true)) {
      arena.enqueue(workers.defer([&seat, part] { attend(seat, part); }));
    }
  }

  tbb::task_arena arena;
  tbb::task_group workers;
  std::vector<Seat> seats;

  std::atomic<bool> busy = false;
};

Team::Team(int threads) : size_(threads == 0 ? std::min(available_threads(), kMaxThreads) : threads) {
  if (size_ < 1 || size_ > kMaxThreads)
    fail("the number of threads must be from 1 to ", kMaxThreads, ", not ", threads);
  crew_ = std::make_shared<Crew>(size_);
}

Team::~Team() {
  for (Seat& seat : crew_->seats) seat.dismissed = true;
  if (crew_->arena.is_active()) crew_->arena.execute([this] { crew_->workers.wait(); });
}

void Team::run(int parts, Job job) {
  const FlushDenormals flush;
  if (parts > size_) fail("a team of ", size_, " threads cannot run ", parts, " parts");
  if (parts <= 1 || crew_->busy.exchange(true, std::memory_order_acquire)) {
    for (int part = 0; part < parts; ++part) job(part);
    return;
  }
  std::vector<Seat>& seats = crew_->seats;
  for (int part = parts - 1; part >= 0; --part) crew_->offer(part, job);
  for (int part = 0; part < parts; ++part) seats[part].try_run(part);
  std::exception_ptr first_error;
  for (int part = parts - 1; part >= 0; --part) {
    await_idle(seats[part]);
    if (seats[part].error) first_error = std::exchange(seats[part].error, nullptr);
  }
  crew_->busy.store(false, std::memory_order_release);
  if (first_error) std::rethrow_exception(first_error);
}

int Team::parts_for(int64_t elements, int threads) {
  constexpr int64_t kMinShare = 16384;
  return static_cast<int>(std::clamp<int64_t>(elements / kMinShare, 1, threads));
}

void Team::run_ranges(int64_t count, FunctionRef<void(int, int64_t, int64_t)> job) {
  const int parts = parts_for(count);
  const int64_t share = round_up(ceil_div(count, parts), kCacheLine);
  run(parts, [&](int part) { job(part, std::min(count, part * share), std::min(count, (part + 1) * share)); });
}

}  // namespace plait

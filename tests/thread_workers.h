#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <vector>

#include "plait/graph/base/vectors.h"
#include "plait/graph/model.h"

namespace plait {

/// Workers that are threads of one process, so that all but the launching can be tested without MPI.
class ThreadWorkers : public Workers {
 public:
  /// Runs `job` on so many workers, and rethrows what the first of them threw.
  static void run(int size, Execution execution, const std::function<void(const Execution&)>& job) {
    Meeting meeting;
    meeting.offers.resize(size);
    std::vector<std::future<void>> ends;
    for (int rank = 0; rank < size; ++rank) {
      execution.workers = std::make_shared<ThreadWorkers>(rank, size, meeting);
      ends.push_back(std::async(std::launch::async, [execution, &job, &meeting] {
        const std::unique_ptr<Meeting, void (*)(Meeting*)> leaver(&meeting, [](Meeting* left) { left->leave(); });
        job(execution);
      }));
    }
    for (std::future<void>& end : ends) end.get();
  }

  struct Meeting {
    void leave() {
      const std::lock_guard lock(mutex);
      abandoned = true;
      changed.notify_all();
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::vector<Tensor> offers;
    int arrived = 0;
    int64_t round = 0;
    bool abandoned = false;
  };

  ThreadWorkers(int rank, int size, Meeting& meeting) : Workers(rank, size), meeting_(meeting) {}

  void sum(void* reals, DType dtype, int64_t count) override {
    std::unique_lock lock(meeting_.mutex);
    meeting_.offers[rank()] = Tensor::view(reals, {count}, dtype);
    const int64_t round = meeting_.round;
    if (++meeting_.arrived == size() && !meeting_.abandoned) add_offers();
    meeting_.changed.wait(lock, [&] { return meeting_.round > round || meeting_.abandoned; });
    if (meeting_.round == round) fail("a worker left while others were summing");
  }

 private:
  void add_offers() {
    const Tensor total(meeting_.offers[0].dims(), meeting_.offers[0].dtype());
    for (const Tensor& offer : meeting_.offers) {
      if (offer.size() != total.size() || offer.dtype() != total.dtype()) fail("the workers are summing unlike things");
      add_arrays(total.dtype(), total.bytes(), offer.bytes(), total.bytes(), total.size());
    }
    for (const Tensor& offer : meeting_.offers) offer.copy_from(total);
    meeting_.arrived = 0;
    ++meeting_.round;
    meeting_.changed.notify_all();
  }

  Meeting& meeting_;
};

}  // namespace plait

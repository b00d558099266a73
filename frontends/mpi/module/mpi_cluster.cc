// This is the only file that calls MPI. An error in a call ends all the ranks, as is MPI's default.

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>

#include "plait/frontends/mpi/cores.h"
#include "plait/frontends/mpi/entry.h"

namespace plait::mpi {
namespace {

int rank_in(MPI_Comm group) {
  int rank = 0;
  MPI_Comm_rank(group, &rank);
  return rank;
}

int size_of_group(MPI_Comm group) {
  int size = 0;
  MPI_Comm_size(group, &size);
  return size;
}

MPI_Comm copy_of_world() {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  return copy;
}

int all_reduce(MPI_Op operation, int value, MPI_Comm group) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, operation, group);
  return value;
}

int threads_on_host(MPI_Comm group) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(group, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  const std::vector<int> allowed = allowed_cores();
  std::vector<int> claims(allowed.size());
  MPI_Allreduce(allowed.data(), claims.data(), static_cast<int>(claims.size()), MPI_INT, MPI_SUM, host);
  const int threads = fair_threads(allowed, claims, size_of_group(host));
  MPI_Comm_free(&host);
  return threads;
}

/// The barrier at which the ranks meet before they exit, whether they finished or failed. It has a communicator of its
/// own, because the other ranks may be waiting in an all-reduce for a rank that has failed.
class ExitBarrier {
 public:
  /// Returns the lowest rank that failed, or INT_MAX. Returns nothing if this rank failed and the others are late.
  std::optional<int> meet(bool failed) {
    using Clock = std::chrono::steady_clock;
    constexpr auto kTimeout = std::chrono::seconds(1);
    if (!std::exchange(announced_, true)) {
      first_failure_ = failed ? rank_in(group_) : INT_MAX;
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Iallreduce(MPI_IN_PLACE, &first_failure_, 1, MPI_INT, MPI_MIN, group_, &request);
      for (const auto start = Clock::now(); met_ == 0 && (!failed || Clock::now() < start + kTimeout);) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        MPI_Test(&request, &met_, MPI_STATUS_IGNORE);
      }
    }
    return met_ != 0 ? std::optional(first_failure_) : std::nullopt;
  }

 private:
  MPI_Comm group_ = copy_of_world();
  bool announced_ = false;
  int met_ = 0;
  int first_failure_ = INT_MAX;
};

ExitBarrier& exit_barrier() {
  static ExitBarrier only;
  return only;
}

void end_mpi(int status, void* /*argument*/) {
  std::fflush(nullptr);
  if (exit_barrier().meet(status != 0)) {
    MPI_Finalize();
  } else {
    MPI_Abort(MPI_COMM_WORLD, status);
  }
}

class MpiCluster : public Cluster {
 public:
  explicit MpiCluster(MPI_Comm group)
      : Cluster(rank_in(group), size_of_group(group)),
        group_(group),
        threads_(all_reduce(MPI_MIN, threads_on_host(group), group)),
        pinned_(all_reduce(MPI_MAX, is_pinned() ? 1 : 0, group) > 0) {}

  void sum(void* reals, DType dtype, int64_t count) override {
    for (int64_t done = 0; done < count; done += INT_MAX) {
      MPI_Allreduce(MPI_IN_PLACE, static_cast<std::byte*>(reals) + done * size_of(dtype),
                    static_cast<int>(std::min<int64_t>(count - done, INT_MAX)),
                    dtype == DType::float32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, group_);
    }
  }

  void all_gather(const void* own, void* all, std::span<const int64_t> byte_counts) override {
    std::vector<int64_t> offsets(byte_counts.size() + 1);
    std::partial_sum(byte_counts.begin(), byte_counts.end(), offsets.begin() + 1);
    // MPI counts bytes in an int.
    if (offsets.back() > INT_MAX) return Workers::all_gather(own, all, byte_counts);
    const std::vector<int> counts(byte_counts.begin(), byte_counts.end());
    const std::vector<int> starts(offsets.begin(), offsets.end());
    MPI_Allgatherv(own, counts[rank()], MPI_BYTE, all, counts.data(), starts.data(), MPI_BYTE, group_);
  }

  int threads() const override { return threads_; }
  bool pinned() const override { return pinned_; }
  bool should_report_failure() override { return exit_barrier().meet(true).value_or(rank()) == rank(); }

 private:
  MPI_Comm group_;
  int threads_;
  bool pinned_;
};

}  // namespace
}  // namespace plait::mpi

plait::Cluster* plait_start_mpi() {
  using namespace plait::mpi;
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0) {
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    on_exit(end_mpi, nullptr);
  }
  exit_barrier();
  return new MpiCluster(copy_of_world());
}

#pragma once

#include <memory>
#include <span>

#include "plait/graph/program.h"
#include "plait/graph/runtime/addresses.h"

namespace plait {

/// Adds up the copies of a plan's sums, between threads and between ranks. Each sum is cut into `Plan::reducers`
/// ranges, and one thread adds up a range over all the copies, in their order. So the bits do not depend on the
/// schedule.
class Reducer {
 public:
  Reducer(const Plan& plan, const Addresses& addresses, const Model& model);

  /// Sets the size of the batch, on which the sizes of some sums depend.
  void set_rows(int64_t rows) { rows_ = rows; }

  /// Zeroes the copy of a group that has no rows.
  void clear(const Sum& sum, int copy) const;
  /// Puts the ranges of a finished copy that other threads will add up into the sum's buckets, if it has any.
  void scatter(const Sum& sum, int copy) const;

  /// Writes the totals of a stage's sums, over all ranks if the rows are spread.
  void finish(const Stage& stage);
  /// Writes the total of a launch that is partitioned by its reduction.
  void finish(const Sum& sum) { add_up({&sum, 1}, plan_.reducers); }
  /// Hands the streamed outputs to `consume` chunk by chunk, adding up their copies on the way.
  void stream(FunctionRef<void(const Chunk&)> consume);

 private:
  std::pair<int64_t, int64_t> range_of(const Sum& sum, int reducer) const;
  int threads_for(std::span<const Sum> sums) const;
  void for_each_chunk(std::span<const Sum> sums, int threads, FunctionRef<void(const Chunk&)> consume);
  void add_up(std::span<const Sum> sums, int threads);
  void all_reduce(const Stage& stage);
  void merge(const Sum& sum);

  const Plan& plan_;
  const Addresses& addresses_;
  Team& team_;
  std::shared_ptr<Workers> workers_;
  std::shared_ptr<std::byte> packed_;  // A stage's totals lie here side by side, so that one all-reduce covers them.
  std::vector<double> of_ranks_;       // Each rank's copy of a merged sum lies here, in the order of the ranks.
  int64_t rows_ = 0;
};

}  // namespace plait

#pragma once

#include <cstdint>
#include <string_view>

#include "plait/graph/execution.h"
#include "plait/graph/tensor.h"

namespace plait {

/// Processes that run one program together, each on its own rows. They must make the same calls in the same order, from
/// one thread at a time, with the same number of threads on the same kind of processor: then their weights stay equal.
class Workers {
 public:
  Workers(int rank, int size) : rank_(rank), size_(size) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  virtual ~Workers() = default;

  /// This one's number, from 0.
  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Replaces `count` reals by their sums over all the workers, each of which gets the same bits.
  virtual void sum(void* reals, DType dtype, int64_t count) = 0;

 private:
  int rank_;
  int size_;
};

// All of `Execution::workers` must call these together. Without workers, each does what is right for one process.

/// A spread tensor of rows that every worker has, dealt out in turn. One that is spread already stays as it is.
Tensor spread(const Tensor& rows, const Execution& execution);

/// A spread tensor of the workers' own rows, one worker's after another's. A worker may have none.
Tensor joined(const Tensor& own_rows, const Execution& execution);

/// All the rows, on every worker. A tensor that is not spread stays as it is.
Tensor gathered(const Tensor& tensor, const Execution& execution);

/// Of the sizes and the elements. It is the same however the rows are spread, or if they are not.
uint64_t checksum(const Tensor& tensor, const Execution& execution);

/// Throws on every worker, naming `what`, unless all have the same `value`.
void expect_agreement(std::string_view what, uint64_t value, const Execution& execution);

}  // namespace plait

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "plait/graph/execution.h"
#include "plait/graph/tensor.h"

namespace plait {

/// The ranks: processes that run one program together, each on its own shard of the rows. Their weights stay equal if
/// all make the same calls in the same order, from one thread at a time, with the same number of threads on the same
/// kind of processor.
class Workers {
 public:
  Workers(int rank, int size) : rank_(rank), size_(size) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  virtual ~Workers() = default;

  /// This process's number, from 0.
  int rank() const { return rank_; }
  int size() const { return size_; }

  /// All-reduce: replaces `count` reals by their sums over all ranks. Every rank must get the same bits.
  virtual void sum(void* reals, DType dtype, int64_t count) = 0;

  /// All-gather: fills `all` with every rank's bytes, in rank order. Every rank passes the same `byte_counts`, one for
  /// each rank, and `own` has this rank's count. The default is built on `sum`, so a transport can do better.
  virtual void all_gather(const void* own, void* all, std::span<const int64_t> byte_counts);

 private:
  int rank_;
  int size_;
};

// All ranks must call these functions together. Without `Execution::workers`, each does what is right for one process.

/// Shards rows that every rank has, dealing them out in turn. A tensor that is spread already is returned as it is.
Tensor spread(const Tensor& rows, const Execution& execution);

/// Makes one spread tensor of the ranks' own rows, in rank order. A rank may have none.
Tensor joined(const Tensor& own_rows, const Execution& execution);

/// Gives every rank all the rows, bit for bit. A tensor that is not spread is returned as it is.
Tensor gathered(const Tensor& tensor, const Execution& execution);

/// A hash of the sizes and the stored elements, which does not depend on whether or how the rows are spread.
uint64_t checksum(const Tensor& tensor, const Execution& execution);

/// Throws on every rank, naming `what`, unless all have the same `value`.
void expect_agreement(std::string_view what, uint64_t value, const Execution& execution);

}  // namespace plait

#pragma once

#include <map>
#include <span>
#include <vector>

#include "plait/optim/objective.h"

namespace plait::optim {

/// A copy of a point, which puts off copying its sparse tables. For those it keeps a journal of the rows that each
/// update overwrites, so that it costs by the rows used until the whole copy is needed.
class PointSnapshot {
 public:
  explicit PointSnapshot(const Tensor& point);

  /// Begins a new snapshot. `tables` are those of the evaluation at hand, in the order of the point.
  void take(std::span<const SparseTable> tables);
  /// Must be called before each update, with the tables of its evaluation.
  void save_rows(std::span<const SparseTable> tables);
  /// The whole point as it was.
  const Tensor& complete();

 private:
  struct Journal {
    bool is_open = false;       ///< Whether the table has yet to be copied.
    std::vector<int64_t> rows;  ///< The rows that were saved, the oldest first.
    Tensor weights;             ///< What they held. This has the table's size, but only its used part takes memory.
  };

  /// Copies the table that starts at `begin`, and puts the journal's rows back into the copy.
  void close(int64_t begin, Journal& journal) const;
  void copy_range(int64_t begin, int64_t end) const;

  Tensor point_;
  Tensor copy_;
  int64_t element_bytes_;
  std::map<int64_t, Journal> journals_;  ///< The key is where the table starts in the point.
};

}  // namespace plait::optim

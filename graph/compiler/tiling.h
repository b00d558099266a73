#pragma once

#include <vector>

#include "plait/graph/compiler/fusion.h"
#include "plait/graph/compiler/rewrite.h"
#include "plait/graph/execution.h"

namespace plait {

/// How a stage's rows are shared out.
struct Tiling {
  int64_t rows = 1;  ///< The most in one tile.
  int parts = 1;     ///< The threads that each take a range of rows.
  /// Whether, with one range, threads share each large step instead.
  bool shares_steps = false;
};

/// What a stage's speed depends on.
struct StageCost {
  double work = 0;           ///< For the whole batch: see `work_of`.
  int64_t row_bytes = 0;     ///< What is in use at once for each row of a tile.
  int64_t weight_bytes = 0;  ///< What each tile reads or adds to that has no rows.
  int64_t sum_bytes = 0;     ///< The part of that which it adds to.
};

/// The time that a group takes for the whole batch, counted in floating-point operations at full speed.
double work_of(const Group& group, const std::vector<Task>& tasks, const Target& target);

/// How many of `threads` it pays to use for some work.
int parts_worth(double work, int threads);

Tiling choose_tiling(const StageCost& cost, int64_t batch_size, const Execution& execution, int threads);

}  // namespace plait

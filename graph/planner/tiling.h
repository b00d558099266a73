#pragma once

#include <vector>

#include "plait/graph/compiler/fusion.h"
#include "plait/graph/execution.h"

namespace plait {

/// How the threads share a stage. They form groups: each group takes a range of the rows, tile by tile, and the threads
/// of a group share each kernel's work on the tile.
struct Tiling {
  /// The rows in each tile of a batch of `rows`. Only a group's last tile is shorter.
  int64_t tile_rows(int64_t rows) const;

  int64_t max_rows = 1;  ///< No tile has more rows than this.
  int groups = 1;
  int group_size = 1;
};

/// What a stage's speed depends on.
struct StageCost {
  double cycles = 0;         ///< The time for the whole batch on one core.
  int64_t row_bytes = 0;     ///< The memory that is in use at once for each row of a tile.
  int64_t weight_bytes = 0;  ///< The memory without rows that each tile reads or adds to.
  int64_t sum_bytes = 0;     ///< The part of the weights' memory that it adds to.
  double sum_flops = 0;      ///< The operations with which each row adds to those sums.
  int64_t launches = 0;      ///< The calls of kernels and fused loops on each tile.
  int64_t held_bytes = 0;    ///< The rows of the whole batch that it takes from earlier stages or leaves to later ones.
  TileRows wanted_rows;      ///< The most rows that any op of the stage asks for.
};

/// A rough time for a fusion on the whole batch and one core, from its operations and the sizes of its operands.
double cycles_of(const Fusion& fusion, const std::vector<Task>& tasks, const Target& target);

/// The elements of an operand that a task touches. A gather reads no more of its table than it computes with.
int64_t touched_elements(const Task& task, const Task& operand, const Target& target);

/// How many of `threads` it pays to use for work that takes one of them this long.
int threads_worth(double cycles, int threads);

Tiling choose_tiling(const StageCost& cost, const Target& target, const Execution& execution);

}  // namespace plait

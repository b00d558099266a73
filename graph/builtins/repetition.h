#pragma once

#include <array>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/ir/shape.h"

namespace plait {

/// How a small shape is repeated to fill a large one. The large array is seen as a grid of blocks, in each of which a
/// run of the small array's elements occurs some times in a row.
class Repetition {
 public:
  Repetition(const Shape& small, const Shape& large);

  int64_t run(int64_t rows) const { return run_.at(rows); }
  int64_t times(int64_t rows) const { return times_.at(rows); }

  /// Calls `visit(small_offset, large_offset)` for each block, with `rows` rows in the batch.
  template <class Visit>
  void for_each_block(int64_t rows, const Visit& visit) const {
    if (grid_.empty()) return visit(0, 0);
    std::array<StridedLoop, kMaxAxes> loops;
    int64_t small_stride = run(rows);
    int64_t large_stride = run(rows) * times(rows);
    for (size_t axis = 0; axis < grid_.size(); ++axis) {
      const int64_t size = grid_[axis].size.at(rows);
      loops[axis] = {size, grid_[axis].repeated ? 0 : small_stride, large_stride};
      small_stride *= grid_[axis].repeated ? 1 : size;
      large_stride *= size;
    }
    LoopNest nest;
    for (size_t axis = grid_.size(); axis-- > 0;) nest.push(loops[axis]);
    nest.for_each(visit);
  }

 private:
  struct Axis {
    Dim size;
    bool repeated;
  };

  Dim run_;
  Dim times_;
  std::vector<Axis> grid_;  // The fastest axis first.
};

}  // namespace plait

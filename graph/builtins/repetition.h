#pragma once

#include <array>

#include "plait/graph/ir/shape.h"

namespace plait {

/// How a small shape is repeated to fill a large one. The large array is seen as a grid of blocks, in each of which a
/// run of the small array's elements occurs some times in a row.
class Repetition {
 public:
  Repetition(const Shape& small, const Shape& large);

  int64_t run(int64_t rows) const { return run_.at(rows); }
  int64_t times(int64_t rows) const { return times_.at(rows); }
  /// Whether there is one block: the large array is the whole small one over and over.
  bool periodic() const { return grid_.empty(); }

  /// Calls `visit(small_offset, large_offset)` for each block, with `rows` rows in the batch.
  template <class Visit>
  void for_each_block(int64_t rows, const Visit& visit) const {
    const int64_t block = run(rows) * times(rows);
    std::array<int64_t, kMaxAxes> position{};
    std::array<int64_t, kMaxAxes> small_stride{};
    int64_t blocks = 1;
    int64_t stride = run(rows);
    for (size_t axis = 0; axis < grid_.size(); ++axis) {
      blocks *= grid_[axis].size.at(rows);
      if (grid_[axis].repeated) continue;
      small_stride[axis] = stride;
      stride *= grid_[axis].size.at(rows);
    }
    for (int64_t i = 0, small_offset = 0; i < blocks; ++i) {
      visit(small_offset, i * block);
      for (size_t axis = 0; axis < grid_.size(); ++axis) {
        small_offset += small_stride[axis];
        if (++position[axis] < grid_[axis].size.at(rows)) break;
        small_offset -= small_stride[axis] * position[axis];
        position[axis] = 0;
      }
    }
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

#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>

#include "plait/graph/base/dtype.h"

namespace plait {

/// One loop over two arrays, with the stride of each in elements.
struct StridedLoop {
  int64_t size = 1;
  int64_t from_stride = 0;
  int64_t to_stride = 0;
};

/// Nested loops over two arrays: the one strided walk behind transposing, slicing, padding and broadcasting. It
/// allocates nothing, so a kernel can set one up for each tile.
class LoopNest {
 public:
  /// A nest has room for one loop for each axis that a shape can have.
  static constexpr int kMaxDepth = 16;

  LoopNest() = default;
  /// The outermost loop comes first.
  LoopNest(std::initializer_list<StridedLoop> loops) {
    for (const StridedLoop loop : loops) push(loop);
  }

  /// Adds an innermost loop. It merges with the loop around it if the two together have constant strides.
  void push(StridedLoop loop);
  /// Removes the innermost loop. An empty nest gives a loop of one iteration.
  StridedLoop pop() { return depth_ > 0 ? loops_[--depth_] : StridedLoop(); }

  /// Calls `body(from, to)` with the two offsets of each iteration.
  template <class Body>
  void for_each(const Body& body) const {
    int64_t iterations = 1;
    for (int level = 0; level < depth_; ++level) iterations *= loops_[level].size;
    std::array<int64_t, kMaxDepth> counters{};
    for (int64_t from = 0, to = 0; iterations > 0; --iterations) {
      body(from, to);
      for (int level = depth_ - 1; level >= 0; --level) {
        const StridedLoop& loop = loops_[level];
        const int64_t moves = counters[level] + 1 < loop.size ? 1 : 1 - loop.size;
        counters[level] += moves;
        from += moves * loop.from_stride;
        to += moves * loop.to_stride;
        if (moves == 1) break;
      }
    }
  }

  /// Copies the elements that the loops visit. If `parts` threads share the copy, each passes its own `part`.
  void copy(DType dtype, const void* from, void* to, int part = 0, int parts = 1) const;

 private:
  std::array<StridedLoop, kMaxDepth> loops_;
  int depth_ = 0;
};

/// The address of the element that lies `count` elements further on.
inline const void* advance(const void* elements, DType dtype, int64_t count) {
  return static_cast<const std::byte*>(elements) + count * size_of(dtype);
}

inline void* advance(void* elements, DType dtype, int64_t count) {
  return static_cast<std::byte*>(elements) + count * size_of(dtype);
}

}  // namespace plait

#pragma once

#include <array>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/ir/shape.h"

namespace plait {

// How kernels walk dense arrays. Nothing here allocates, so a kernel can lay out each tile as it comes.

/// An array seen as [outer, size, inner] around one of its axes.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis, int64_t batch_size);

  int64_t outer = 1;
  int64_t size;
  int64_t inner = 1;
};

/// How many elements lie between neighbours along each axis of a dense array.
std::array<int64_t, kMaxAxes> dense_steps(const Shape& shape, int64_t batch_size);

/// One loop of at least one round over two arrays, with the elements that each round advances in either.
struct StridedLoop {
  int64_t size = 1;
  int64_t from_step = 0;
  int64_t to_step = 0;
};

/// Nested loops over two arrays.
class LoopNest {
 public:
  LoopNest() = default;
  LoopNest(std::initializer_list<StridedLoop> loops);

  /// Adds an innermost loop, which joins the one around it if together they take even steps.
  void push(StridedLoop loop);
  /// Removes the innermost loop. Without any, it gives a loop of one round.
  StridedLoop pop();

  /// Calls `body(from, to)` with the positions of each round.
  void for_each(FunctionRef<void(int64_t from, int64_t to)> body) const;

  /// Copies the elements that the loops visit, or one part's share of them.
  void copy(DType dtype, const void* from, void* to, int part = 0, int parts = 1) const;

 private:
  std::array<StridedLoop, kMaxAxes> loops_;
  int depth_ = 0;
};

/// The element of that type which lies `count` places further.
inline const void* advance(const void* elements, DType dtype, int64_t count) {
  return static_cast<const std::byte*>(elements) + count * size_of(dtype);
}

inline void* advance(void* elements, DType dtype, int64_t count) {
  return static_cast<std::byte*>(elements) + count * size_of(dtype);
}

}  // namespace plait

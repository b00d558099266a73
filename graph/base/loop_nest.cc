#include "plait/graph/base/loop_nest.h"

#include <span>

#include "plait/graph/base/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/graph/base/loop_nest.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/transpose-inl.h"
#include "plait/graph/kernel.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

template <class T>
void copy_typed_runs(const T* from, T* to, StridedLoop runs, int64_t length) {
  if (length == 1) {
    for (int64_t run = 0; run < runs.size; ++run) to[run * runs.to_stride] = from[run * runs.from_stride];
    return;
  }
  for (int64_t run = 0; run < runs.size; ++run) {
    const T* source = from + run * runs.from_stride;
    T* target = to + run * runs.to_stride;
    for_each_vector<T>(length,
                       [=](int64_t i, auto lanes) HWY_ATTR { lanes.store(lanes.load(source + i), target + i); });
  }
}

/// Reads `reads.size` vectors and writes `writes.size` vectors, both at most as many as a vector has lanes.
template <class T, class Lanes>
HWY_INLINE void transpose_square(const T* from, T* to, StridedLoop reads, StridedLoop writes, Lanes read_lanes,
                                 Lanes write_lanes) {
  Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    square[i] = i < reads.size ? read_lanes.load(from + i * reads.from_stride) : splat<T>(0);
  }
  transpose_registers<T>(square);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < writes.size) write_lanes.store(square[i], to + i * writes.to_stride);
  }
}

template <class T>
void transpose_typed(const T* from, T* to, StridedLoop rows, StridedLoop columns) {
  for (int64_t column = 0; column < columns.size; column += kLanes<T>) {
    const StridedLoop writes{std::min(kLanes<T>, columns.size - column), 1, columns.to_stride};
    for (int64_t row = 0; row < rows.size; row += kLanes<T>) {
      const StridedLoop reads{std::min(kLanes<T>, rows.size - row), rows.from_stride, 1};
      const T* source = from + row * rows.from_stride + column;
      T* target = to + column * columns.to_stride + row;
      if (reads.size == kLanes<T> && writes.size == kLanes<T>) {
        transpose_square(source, target, reads, writes, Whole<T>(), Whole<T>());
      } else {
        transpose_square(source, target, reads, writes, Partial<T>(writes.size), Partial<T>(reads.size));
      }
    }
  }
}

// Integers are moved as the reals of the same size, which keeps their bits.

void copy_runs(int64_t element_size, const void* from, void* to, StridedLoop runs, int64_t length) {
  if (element_size == sizeof(float)) {
    return copy_typed_runs(static_cast<const float*>(from), static_cast<float*>(to), runs, length);
  }
  copy_typed_runs(static_cast<const double*>(from), static_cast<double*>(to), runs, length);
}

void transpose_matrix(int64_t element_size, const void* from, void* to, StridedLoop rows, StridedLoop columns) {
  if (element_size == sizeof(float)) {
    return transpose_typed(static_cast<const float*>(from), static_cast<float*>(to), rows, columns);
  }
  transpose_typed(static_cast<const double*>(from), static_cast<double*>(to), rows, columns);
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(copy_runs);
HWY_EXPORT(transpose_matrix);

}  // namespace

void LoopNest::push(StridedLoop loop) {
  if (loop.size == 1) return;
  if (depth_ > 0) {
    const StridedLoop& around = loops_[depth_ - 1];
    if (around.from_stride == loop.size * loop.from_stride && around.to_stride == loop.size * loop.to_stride) {
      loop.size *= pop().size;
    }
  }
  loops_[depth_++] = loop;
}

void LoopNest::copy(DType dtype, const void* from, void* to, int part, int parts) const {
  // The parts share the outermost loop. They cut a matrix between the squares in which it is transposed.
  constexpr int64_t kSquare = 16;
  LoopNest outer = *this;
  StridedLoop& shared = outer.loops_.front();
  const int64_t unit = depth_ > 2 ? 1 : kSquare;
  const int64_t units = ceil_div(shared.size, unit);
  const int64_t begin = std::min(shared.size, units * part / parts * unit);
  const int64_t end = std::min(shared.size, units * (part + 1) / parts * unit);
  if (begin == end) return;
  shared.size = end - begin;
  from = advance(from, dtype, begin * shared.from_stride);
  to = advance(to, dtype, begin * shared.to_stride);

  const StridedLoop last = outer.pop();
  const int64_t size = size_of(dtype);
  if (size == 1) {
    return outer.for_each([&](int64_t source, int64_t target) {
      for (int64_t i = 0; i < last.size; ++i) {
        static_cast<uint8_t*>(to)[target + i * last.to_stride] =
            static_cast<const uint8_t*>(from)[source + i * last.from_stride];
      }
    });
  }
  const std::span others(outer.loops_.data(), outer.depth_);
  const auto dense = std::ranges::find(others, 1, &StridedLoop::from_stride);
  if (last.to_stride == 1 && dense != others.end()) {
    std::rotate(dense, dense + 1, others.end());
    const StridedLoop columns = outer.pop();
    outer.for_each([&](int64_t source, int64_t target) {
      HWY_DYNAMIC_DISPATCH(transpose_matrix)
      (size, advance(from, dtype, source), advance(to, dtype, target), last, columns);
    });
    return;
  }
  const bool contiguous = last.from_stride == 1 && last.to_stride == 1;
  const StridedLoop runs = contiguous ? outer.pop() : last;
  const int64_t length = contiguous ? last.size : 1;
  outer.for_each([&](int64_t source, int64_t target) {
    HWY_DYNAMIC_DISPATCH(copy_runs)(size, advance(from, dtype, source), advance(to, dtype, target), runs, length);
  });
}

}  // namespace plait
#endif

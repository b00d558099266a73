#include "plait/ops/kernels/strided.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/kernels/strided.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"
#include "plait/graph/kernel.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

template <class T>
void copy_typed_runs(const T* from, T* to, StridedLoop runs, int64_t length) {
  if (length == 1) {
    for (int64_t run = 0; run < runs.size; ++run) to[run * runs.to_step] = from[run * runs.from_step];
    return;
  }
  for (int64_t run = 0; run < runs.size; ++run) {
    const T* source = from + run * runs.from_step;
    T* target = to + run * runs.to_step;
    for_each_vector<T>(length,
                       [=](int64_t i, auto lanes) HWY_ATTR { lanes.store(lanes.load(source + i), target + i); });
  }
}

/// Each round deals the elements out into even and odd ones, which rotates the bits of their positions by one. After
/// log2(lanes) rounds, the bits of the row and those of the column have changed places.
template <class T>
HWY_INLINE void transpose_registers([[maybe_unused]] Vec<T>* square) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int kHalf = kLanes<T> / 2;
#pragma GCC unroll 4
  for (int round = 0; round < std::countr_zero(uint64_t{kLanes<T>}); ++round) {
    Vec<T> dealt[kLanes<T>];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kHalf; ++i) {
      dealt[i] = hn::ConcatEven(Tag<T>(), square[2 * i + 1], square[2 * i]);
      dealt[i + kHalf] = hn::ConcatOdd(Tag<T>(), square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) square[i] = dealt[i];
  }
#endif
}

/// Reads `reads.size` vectors and writes `writes.size` vectors, both at most as many as a vector has lanes.
template <class T, class Lanes>
HWY_INLINE void transpose_square(const T* from, T* to, StridedLoop reads, StridedLoop writes, Lanes read_lanes,
                                 Lanes write_lanes) {
  Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    square[i] = i < reads.size ? read_lanes.load(from + i * reads.from_step) : splat<T>(0);
  }
  transpose_registers<T>(square);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < writes.size) write_lanes.store(square[i], to + i * writes.to_step);
  }
}

template <class T>
void transpose_typed(const T* from, T* to, StridedLoop rows, StridedLoop columns) {
  for (int64_t column = 0; column < columns.size; column += kLanes<T>) {
    const StridedLoop writes{std::min(kLanes<T>, columns.size - column), 1, columns.to_step};
    for (int64_t row = 0; row < rows.size; row += kLanes<T>) {
      const StridedLoop reads{std::min(kLanes<T>, rows.size - row), rows.from_step, 1};
      const T* source = from + row * rows.from_step + column;
      T* target = to + column * columns.to_step + row;
      if (reads.size == kLanes<T> && writes.size == kLanes<T>) {
        transpose_square(source, target, reads, writes, Whole<T>(), Whole<T>());
      } else {
        transpose_square(source, target, reads, writes, Partial<T>(writes.size), Partial<T>(reads.size));
      }
    }
  }
}

// Integers are moved as doubles, which keeps their bits.

void copy_runs(DType dtype, const void* from, void* to, StridedLoop runs, int64_t length) {
  visit_real(dtype == DType::int64 ? DType::float64 : dtype, [=]<class T>(T) HWY_ATTR {
    copy_typed_runs(static_cast<const T*>(from), static_cast<T*>(to), runs, length);
  });
}

void transpose_matrix(DType dtype, const void* from, void* to, StridedLoop rows, StridedLoop columns) {
  visit_real(dtype == DType::int64 ? DType::float64 : dtype, [=]<class T>(T) HWY_ATTR {
    transpose_typed(static_cast<const T*>(from), static_cast<T*>(to), rows, columns);
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(copy_runs);
HWY_EXPORT(transpose_matrix);

}  // namespace

AxisSplit::AxisSplit(const Shape& shape, int axis, int64_t batch_size) : size(shape[axis].at(batch_size)) {
  for (int other = 0; other < axis; ++other) outer *= shape[other].at(batch_size);
  for (int other = axis + 1; other < shape.rank(); ++other) inner *= shape[other].at(batch_size);
}

std::array<int64_t, kMaxAxes> dense_steps(const Shape& shape, int64_t batch_size) {
  std::array<int64_t, kMaxAxes> steps{};
  int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    steps[axis] = step;
    step *= shape[axis].at(batch_size);
  }
  return steps;
}

LoopNest::LoopNest(std::initializer_list<StridedLoop> loops) {
  for (const StridedLoop loop : loops) push(loop);
}

void LoopNest::push(StridedLoop loop) {
  if (loop.size == 1) return;
  if (depth_ > 0) {
    const StridedLoop& around = loops_[depth_ - 1];
    if (around.from_step == loop.size * loop.from_step && around.to_step == loop.size * loop.to_step) {
      loop.size *= pop().size;
    }
  }
  loops_[depth_++] = loop;
}

StridedLoop LoopNest::pop() { return depth_ > 0 ? loops_[--depth_] : StridedLoop(); }

void LoopNest::for_each(FunctionRef<void(int64_t from, int64_t to)> body) const {
  int64_t rounds = 1;
  for (int level = 0; level < depth_; ++level) rounds *= loops_[level].size;
  std::array<int64_t, kMaxAxes> counters{};
  int64_t from = 0;
  int64_t to = 0;
  for (; rounds > 0; --rounds) {
    body(from, to);
    for (int level = depth_ - 1; level >= 0; --level) {
      const StridedLoop& loop = loops_[level];
      const int64_t moves = counters[level] + 1 < loop.size ? 1 : 1 - loop.size;
      counters[level] += moves;
      from += moves * loop.from_step;
      to += moves * loop.to_step;
      if (moves == 1) break;
    }
  }
}

void LoopNest::copy(DType dtype, const void* from, void* to, int part, int parts) const {
  // Parts share the outermost loop, and take whole squares of a matrix.
  constexpr int64_t kSquare = 16;
  LoopNest outer = *this;
  StridedLoop& shared = outer.loops_.front();
  const auto [begin, end] = Call{.part = part, .parts = parts}.share(shared.size, depth_ > 2 ? 1 : kSquare);
  if (begin == end) return;
  shared.size = end - begin;
  from = advance(from, dtype, begin * shared.from_step);
  to = advance(to, dtype, begin * shared.to_step);

  const StridedLoop last = outer.pop();
  const std::span others(outer.loops_.data(), outer.depth_);
  const auto dense = std::ranges::find(others, 1, &StridedLoop::from_step);
  if (last.to_step == 1 && dense != others.end()) {
    std::rotate(dense, dense + 1, others.end());
    const StridedLoop columns = outer.pop();
    outer.for_each([&](int64_t source, int64_t target) {
      HWY_DYNAMIC_DISPATCH(transpose_matrix)
      (dtype, advance(from, dtype, source), advance(to, dtype, target), last, columns);
    });
    return;
  }
  const bool contiguous = last.from_step == 1 && last.to_step == 1;
  const StridedLoop runs = contiguous ? outer.pop() : last;
  const int64_t length = contiguous ? last.size : 1;
  outer.for_each([&](int64_t source, int64_t target) {
    HWY_DYNAMIC_DISPATCH(copy_runs)(dtype, advance(from, dtype, source), advance(to, dtype, target), runs, length);
  });
}

}  // namespace plait
#endif

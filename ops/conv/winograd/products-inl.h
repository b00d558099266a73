// This file multiplies transformed operands: one small GEMM for each point.
#if defined(PLAIT_OPS_CONV_WINOGRAD_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_WINOGRAD_PRODUCTS_INL_H
#undef PLAIT_OPS_CONV_WINOGRAD_PRODUCTS_INL_H
#else
#define PLAIT_OPS_CONV_WINOGRAD_PRODUCTS_INL_H
#endif

#include <array>

#include "plait/graph/base/lookahead.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/simd-inl.h"
#include "plait/ops/conv/winograd/winograd_plan.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE::winograd {

using namespace plait::winograd;

/// A matrix for each point, stored as [point, strip, row, kStrip]. Its columns are channels. A row's stride is then a
/// constant, so a register tile needs one pointer for each operand, where the general GEMM needs one for each row.
template <class T>
struct Planes {
  Planes(int64_t rows, int64_t columns)
      : strip_stride(rows * kStrip),
        // With an even number of cache lines in a plane, the points of one block would compete for a few cache sets.
        stride((rows * ceil_div(columns, kStrip) | 1) * kStrip) {}

  Planes stored_at(void* memory) const {
    Planes planes = *this;
    planes.data = static_cast<T*>(memory);
    return planes;
  }

  Planes from(int64_t point) const { return stored_at(at(point, 0, 0)); }

  int64_t bytes(int64_t points) const { return points * stride * static_cast<int64_t>(sizeof(T)); }

  HWY_INLINE T* at(int64_t point, int64_t row, size_t column) const {
    return data + point * stride + column / kStrip * strip_stride + row * kStrip + column % kStrip;
  }

  T* data = nullptr;
  int64_t strip_stride;
  int64_t stride;
};

/// The operands of a register tile.
template <class T>
struct TileOperands {
  const T* a;
  const T* b;
  T* c;
  int64_t a_strip_stride;
  int64_t b_vector_stride;
  int64_t c_vector_stride;
  int64_t k;
  bool accumulate;
};

/// Computes `Rows` rows and `Vectors` vectors of C = A·B, or of C = Aᵀ·B for an A of one strip.
template <class T, bool Transposed, int Rows, int Vectors>
void multiply_tile(const TileOperands<T>& operands) {
  const auto [first_a, first_b, c, a_strip_stride, b_vector_stride, c_vector_stride, k, accumulate] = operands;
  Vec<T> sums[Rows][Vectors];
  PLAIT_UNROLLED
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = splat<T>(0);
  const T* b = first_b;
  for (int64_t done = 0; done < k; done += Transposed ? k : kStrip) {
    const T* a = first_a + done / kStrip * a_strip_stride;
    for (const T* const end = b + (Transposed ? k : std::min(kStrip, k - done)) * kStrip; b != end; b += kStrip) {
      Vec<T> from_b[Vectors];
      PLAIT_UNROLLED
      for (int v = 0; v < Vectors; ++v) from_b[v] = Whole<T>().load(b + v * b_vector_stride);
      PLAIT_UNROLLED
      for (int r = 0; r < Rows; ++r) {
        const Vec<T> from_a = splat(a[Transposed ? r : r * kStrip]);
        PLAIT_UNROLLED
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(from_a, from_b[v], sums[r][v]);
      }
      a += Transposed ? kStrip : 1;
    }
  }
  PLAIT_UNROLLED
  for (int i = 0; i < Rows * Vectors; ++i) {
    T* const to = c + i / Vectors * kStrip + i % Vectors * c_vector_stride;
    const Vec<T> sum = sums[i / Vectors][i % Vectors];
    Whole<T>().store(!Transposed && accumulate ? hn::Add(sum, Whole<T>().load(to)) : sum, to);
  }
}

/// The most rows in a register tile of two vectors.
constexpr int kTileRows = Isa::kRegisters >= 32 ? 8 : Isa::kAvx2 ? 6 : 2;

template <class T, bool Transposed, int... Index>
constexpr auto tile_multipliers(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array{multiply_tile<T, Transposed, Index % kTileRows + 1, Index / kTileRows + 1>...};
}

/// The sizes of the product at each point.
struct ProductSizes {
  int64_t points;
  int64_t m;
  int64_t n;
  int64_t k;
};

/// Computes C = A·B at each point, or C = Aᵀ·B for an A of one strip.
template <class T, bool Transposed>
void multiply_planes(const Planes<T>& a, const Planes<T>& b, const Planes<T>& c, ProductSizes sizes, bool accumulate) {
  static constexpr auto kTiles = tile_multipliers<T, Transposed>(std::make_integer_sequence<int, 2 * kTileRows>());
  const int64_t pieces = ceil_div(sizes.m, kTileRows);
  const int64_t few_rows = sizes.m / pieces;
  const int64_t larger_pieces = sizes.m % pieces;
  TileOperands<T> tile{.a_strip_stride = a.strip_stride,
                       .b_vector_stride = kLanes<T> < kStrip ? kLanes<T> : b.strip_stride,
                       .c_vector_stride = kLanes<T> < kStrip ? kLanes<T> : c.strip_stride,
                       .k = sizes.k,
                       .accumulate = accumulate};
  Lookahead& lookahead = Lookahead::of_this_thread();
  for (int64_t point = 0; point < sizes.points; ++point) {
    for (int64_t column = 0; column < sizes.n; column += 2 * kLanes<T>) {
      const int64_t first_tile = sizes.n - column > kLanes<T> ? kTileRows : 0;
      tile.b = b.at(point, 0, column);
      for (int64_t piece = 0, row = 0; piece < pieces; ++piece) {
        const int64_t rows = few_rows + (piece < larger_pieces ? 1 : 0);
        tile.a = Transposed ? a.at(point, 0, 0) + row : a.at(point, row, 0);
        tile.c = c.at(point, row, column);
        lookahead.prefetch(sizes.k / 2);
        kTiles[first_tile + rows - 1](tile);
        row += rows;
      }
    }
  }
}

}  // namespace plait::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif

// This file multiplies the small matrices of one head. Unlike `gemm`, it has nothing to set up and no ragged columns.
#if defined(PLAIT_OPS_ATTENTION_SMALL_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_ATTENTION_SMALL_PRODUCT_INL_H
#undef PLAIT_OPS_ATTENTION_SMALL_PRODUCT_INL_H
#else
#define PLAIT_OPS_ATTENTION_SMALL_PRODUCT_INL_H
#endif

#include <array>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// C = A·B, where A is [m, k], and the rows of B and C are whole vectors.
template <class T>
struct SmallProduct {
  int64_t m;
  int64_t vectors;
  int64_t k;
  const T* a;
  int64_t a_row_stride;
  int64_t a_column_stride;
  const T* b;
  int64_t b_stride;
  T* c;
  int64_t c_stride;
  bool accumulate;
};

template <class T, int Rows, int Vectors>
void small_tile(const SmallProduct<T>& product, const T* a, const T* b, T* c) {
  Vec<T> sums[Rows][Vectors];
  PLAIT_UNROLLED
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = splat<T>(0);
  const int64_t a_row_stride = product.a_row_stride;
  const int64_t a_column_stride = product.a_column_stride;
  const int64_t b_stride = product.b_stride;
  for (int64_t left = product.k; left > 0; --left, a += a_column_stride, b += b_stride) {
    Vec<T> from_b[Vectors];
    PLAIT_UNROLLED
    for (int v = 0; v < Vectors; ++v) from_b[v] = Whole<T>().load(b + v * kLanes<T>);
    PLAIT_UNROLLED
    for (int r = 0; r < Rows; ++r) {
      const Vec<T> from_a = splat(a[r * a_row_stride]);
      PLAIT_UNROLLED
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(from_a, from_b[v], sums[r][v]);
    }
  }
  const int64_t c_stride = product.c_stride;
  const bool accumulate = product.accumulate;
  PLAIT_UNROLLED
  for (int i = 0; i < Rows * Vectors; ++i) {
    T* const to = c + i / Vectors * c_stride + i % Vectors * kLanes<T>;
    const Vec<T> sum = sums[i / Vectors][i % Vectors];
    Whole<T>().store(accumulate ? hn::Add(sum, Whole<T>().load(to)) : sum, to);
  }
}

constexpr int kSmallTileRows = 8;
constexpr int small_tile_rows(int64_t vectors) { return vectors == 1 || Isa::kRegisters >= 32 ? kSmallTileRows : 6; }

/// The tile of r rows and v vectors is at (v - 1) · kSmallTileRows + r - 1.
template <class T, int... Index>
constexpr auto small_tiles(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array{small_tile<T, std::min(Index % kSmallTileRows + 1, small_tile_rows(Index / kSmallTileRows + 1)),
                               Index / kSmallTileRows + 1>...};
}

template <class T>
HWY_NOINLINE void multiply_small(const SmallProduct<T>& product) {
  static constexpr auto kTiles = small_tiles<T>(std::make_integer_sequence<int, 2 * kSmallTileRows>());
  // The tiles are about equally high, since a low one would wait for its own sums.
  const int64_t tiles =
      product.vectors == 1 ? ceil_div(product.m, small_tile_rows(1)) : ceil_div(product.m, small_tile_rows(2));
  const int64_t low = product.m / tiles;
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    const int64_t rows = low + (tile < product.m - low * tiles ? 1 : 0);
    for (int64_t v = 0; v < product.vectors; v += 2) {
      kTiles[(v + 1 < product.vectors ? kSmallTileRows : 0) + rows - 1](
          product, product.a + row * product.a_row_stride, product.b + v * kLanes<T>,
          product.c + row * product.c_stride + v * kLanes<T>);
    }
    row += rows;
  }
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

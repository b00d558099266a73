// This file holds the register tiles whose lanes run along k, so that they add up lanes at the end.
#if defined(PLAIT_OPS_KERNELS_DOT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_KERNELS_DOT_TILE_INL_H
#undef PLAIT_OPS_KERNELS_DOT_TILE_INL_H
#else
#define PLAIT_OPS_KERNELS_DOT_TILE_INL_H
#endif

#include <array>
#include <bit>

#include "plait/ops/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Writes the sum of every `Terms` neighbouring lanes, and may write up to a vector more. Each round joins two vectors
/// into one.
template <class T, int Count, int Terms = kLanes<T>>
HWY_INLINE void store_sums_of_lanes(Vec<T>* vectors, T* sums) {
  int count = Count;
#if HWY_TARGET != HWY_SCALAR
  constexpr int kRounds = std::countr_zero(uint64_t{Terms});
  PLAIT_UNROLLED
  for (int round = 0; round < kRounds; ++round) {
    PLAIT_UNROLLED
    for (int i = 0; i < Count; i += 2) {
      if (i >= count) break;
      const Vec<T> next = vectors[std::min(i + 1, count - 1)];
      vectors[i / 2] = hn::Add(hn::ConcatEven(Tag<T>(), next, vectors[i]), hn::ConcatOdd(Tag<T>(), next, vectors[i]));
    }
    count = (count + 1) / 2;
  }
#endif
  PLAIT_UNROLLED
  for (int i = 0; i < count; ++i) Whole<T>().store(vectors[i], sums + i * kLanes<T>);
}

/// Computes the dot products of `Rows` rows of A, from `row` on, with `Columns` rows of B, from `column` on.
template <class T, int Rows, int Columns>
void dot_tile(const Gemm& product, int64_t row, int64_t column) {
  const T* a[Rows];
  const T* b[Columns];
  Vec<T> sums[Rows * Columns];
  PLAIT_UNROLLED
  for (int r = 0; r < Rows; ++r) a[r] = static_cast<const T*>(product.a) + product.a_rows[row + r];
  PLAIT_UNROLLED
  for (int j = 0; j < Columns; ++j) b[j] = static_cast<const T*>(product.b) + (column + j) * product.b_stride;
  PLAIT_UNROLLED
  for (int i = 0; i < Rows * Columns; ++i) sums[i] = splat<T>(0);
  for_each_vector<T>(product.k, [&](int64_t index, auto lanes) PLAIT_INLINE_LAMBDA {
    Vec<T> from_a[Rows];
    PLAIT_UNROLLED
    for (int r = 0; r < Rows; ++r) from_a[r] = lanes.load(a[r] + index);
    PLAIT_UNROLLED
    for (int j = 0; j < Columns; ++j) {
      const Vec<T> from_b = lanes.load(b[j] + index);
      PLAIT_UNROLLED
      for (int r = 0; r < Rows; ++r) sums[r * Columns + j] = hn::MulAdd(from_a[r], from_b, sums[r * Columns + j]);
    }
  });
  T totals[Rows * Columns + kLanes<T>];
  store_sums_of_lanes<T, Rows * Columns>(sums, totals);
  const T* const bias = static_cast<const T*>(product.bias);
  const bool accumulate = product.accumulate;
  PLAIT_UNROLLED
  for (int r = 0; r < Rows; ++r) {
    T* const c = static_cast<T*>(product.c) + product.c_rows[row + r] + column;
    for_each_vector<T>(Columns, [&](int64_t j, auto lanes) PLAIT_INLINE_LAMBDA {
      Vec<T> total = Whole<T>().load(totals + r * Columns + j);
      if (bias != nullptr) total = hn::Add(total, lanes.load(bias + column + j));
      lanes.store(accumulate ? hn::Add(total, lanes.load(c + j)) : total, c + j);
    });
  }
}

constexpr int kDotRows = Isa::kRegisters >= 32 ? 4 : 3;
constexpr int kDotColumns = Isa::kRegisters >= 32 ? 5 : 4;

/// Takes some rows of A past a few rows of B at a time, which meanwhile stay in the first-level cache.
template <class T, int... Columns>
void dot_block(const Gemm& product, int64_t first_row, int64_t end_row, int64_t first_column, int64_t columns,
               std::integer_sequence<int, Columns...> /*widths*/) {
  static constexpr std::array kTiles{dot_tile<T, kDotRows, Columns + 1>...};
  static constexpr std::array kLoneRows{dot_tile<T, 1, Columns + 1>...};
  const EvenPieces panels(columns, kDotColumns);
  for (int64_t panel = 0, column = first_column; panel < panels.pieces; column += panels.size(panel++)) {
    int64_t row = first_row;
    for (; row + kDotRows <= end_row; row += kDotRows) kTiles[panels.size(panel) - 1](product, row, column);
    for (; row < end_row; ++row) kLoneRows[panels.size(panel) - 1](product, row, column);
  }
}

/// A vector of a folded panel holds so many terms of so many columns.
template <class T>
constexpr int kFoldedTerms = std::min<int>(kFoldBytes / sizeof(T), kLanes<T>);
template <class T>
constexpr int kFoldedColumns = kLanes<T> / kFoldedTerms<T>;

/// Folds `k` rows of some columns of B into `vectors` vectors for each group of terms. If the last group is short, it
/// lies at the end of its lanes, so that a tile can load its A without reading past the row.
template <class T>
void fold_columns(const T* b, int64_t k_stride, int64_t column_stride, int64_t k, int64_t columns, int64_t vectors,
                  T* to) {
  constexpr int kTerms = kFoldedTerms<T>;
  const int64_t group_size = vectors * kLanes<T>;
  std::fill_n(to, ceil_div(k, kTerms) * group_size, T{0});
  for (int64_t first = 0; first < k; first += kTerms, to += group_size) {
    const int64_t count = std::min<int64_t>(kTerms, k - first);
    for (int64_t term = 0; term < count; ++term) {
      const T* const from = b + (first + term) * k_stride;
      for (int64_t j = 0; j < columns; ++j) to[(j + 1) * kTerms - count + term] = from[j * column_stride];
    }
  }
}

/// Computes the rows from `row` to `end` of a panel whose `k` rows of B are folded.
template <class T, int Vectors>
void folded_tiles(const Panel<T>& panel, int64_t k, int64_t row, int64_t end) {
  constexpr int kRows = (Isa::kRegisters - 1) / Vectors > 8 ? 8 : 4;
  constexpr int kTerms = kFoldedTerms<T>;
  constexpr int kWidth = Vectors * kFoldedColumns<T>;
  // The bias is folded as one more term, with which the sums start.
  T start[Vectors * kLanes<T>] = {};
  for (int64_t j = 0; panel.bias != nullptr && j < panel.columns; ++j) start[j * kTerms] = panel.bias[j];
  const int64_t columns = panel.columns;
  const int64_t c_stride = panel.c_rows.stride;
  const bool accumulate = panel.accumulate;
  for (; row < end; row += kRows) {
    // The last row stands in for those that a short tile lacks.
    const int64_t rows = std::min<int64_t>(kRows, end - row);
    const T* a[kRows];
    a[0] = panel.a + row * panel.a_rows.stride;
    PLAIT_UNROLLED
    for (int r = 1; r < kRows; ++r) a[r] = a[r - 1] + (r < rows ? panel.a_rows.stride : 0);
    Vec<T> sums[kRows * Vectors];
    PLAIT_UNROLLED
    for (int i = 0; i < kRows * Vectors; ++i) sums[i] = Whole<T>().load(start + i % Vectors * kLanes<T>);

    const T* b = panel.b;
    const auto add_terms = [&](int64_t index, const auto& keep) PLAIT_INLINE_LAMBDA {
      PLAIT_UNROLLED
      for (int r = 0; r < kRows; ++r) {
        const Vec<T> from_a = keep(hn::LoadDup128(Tag<T>(), a[r] + index));
        PLAIT_UNROLLED
        for (int v = 0; v < Vectors; ++v) {
          sums[r * Vectors + v] = hn::MulAdd(from_a, Whole<T>().load(b + v * kLanes<T>), sums[r * Vectors + v]);
        }
      }
    };
    for (int64_t index = 0; index + kTerms <= k; index += kTerms, b += Vectors * kLanes<T>) {
      add_terms(index, [](Vec<T> terms) PLAIT_INLINE_LAMBDA { return terms; });
    }
    if (k % kTerms != 0) {
      static constexpr T kPlaces[] = {0, 1, 2, 3};
      const auto is_new = hn::Ge(hn::LoadDup128(Tag<T>(), kPlaces), splat(static_cast<T>(kTerms - k % kTerms)));
      add_terms(k - kTerms, [&](Vec<T> terms) PLAIT_INLINE_LAMBDA { return hn::IfThenElseZero(is_new, terms); });
    }

    T* c = panel.c + row * c_stride;
    // If the rows of C are as long as those of the sums, the tile's results lie side by side in whole vectors.
    if (columns == kWidth && c_stride == kWidth && rows == kRows && !accumulate) {
      store_sums_of_lanes<T, kRows * Vectors, kTerms>(sums, c);
      continue;
    }
    T totals[kRows * kWidth + 2 * kLanes<T>];
    store_sums_of_lanes<T, kRows * Vectors, kTerms>(sums, totals);
    for (int64_t r = 0; r < rows; ++r, c += c_stride) {
      PLAIT_UNROLLED
      for (int64_t j = 0; j < kWidth; j += kLanes<T>) {
        const Partial<T> lanes(std::min(kLanes<T>, columns - j));
        const Vec<T> total = Whole<T>().load(totals + r * kWidth + j);
        lanes.store(accumulate ? hn::Add(total, lanes.load(c + j)) : total, c + j);
      }
    }
  }
}

template <class T, int... Index>
HWY_INLINE auto folded_tiles_of(int64_t vectors, std::integer_sequence<int, Index...> /*indices*/) {
  static constexpr std::array kTiles{folded_tiles<T, Index + 1>...};
  return kTiles[vectors - 1];
}

template <class T>
HWY_INLINE auto folded_tiles_of(int64_t vectors) {
  constexpr int kMost =
      Isa::kAvx512 && std::is_same_v<T, double> ? kMaxFoldedVectors : std::max(kFoldedTerms<T> - 1, 1);
  return folded_tiles_of<T>(vectors, std::make_integer_sequence<int, kMost>());
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

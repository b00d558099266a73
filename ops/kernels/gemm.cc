#include "plait/ops/kernels/gemm.h"

#include <array>
#include <bit>
#include <limits>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/base/vectors.h"
#include "plait/ops/common/long_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/kernels/gemm.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/zero_skipping-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Computes `Rows` rows of C, from `column` on, in `Vectors` vectors of which the last holds `last_lanes` columns.
template <class T, int Rows, int Vectors>
void register_tile(const RowBlock<T>& block, const KList& list, int64_t column, int64_t last_lanes) {
  // With few sums, each addition would wait for the one before it; so the terms take turns at several sets of sums.
  constexpr int kSets = std::clamp(8 / (Rows * Vectors), 1, 4);
  const Partial<T> last(last_lanes);
  const auto load = [&](const T* from, int v) PLAIT_INLINE_LAMBDA {
    return v + 1 < Vectors ? Whole<T>().load(from + v * kLanes<T>) : last.load(from + v * kLanes<T>);
  };

  Vec<T> sums[kSets][Rows][Vectors];
  const T* a[Rows];
  PLAIT_UNROLLED
  for (int r = 0; r < Rows; ++r) a[r] = block.a[r];
  PLAIT_UNROLLED
  for (int v = 0; v < Vectors; ++v) {
    const Vec<T> start = block.bias != nullptr ? load(block.bias + column, v) : splat<T>(0);
    PLAIT_UNROLLED
    for (int i = 0; i < kSets * Rows; ++i) sums[i / Rows][i % Rows][v] = i < Rows ? start : splat<T>(0);
  }

  const T* const b = block.b + column;
  const T* const next_a = block.next_a;
  const auto add_term = [&](int64_t index, int set) PLAIT_INLINE_LAMBDA {
    const int64_t a_offset = list.a[index];
    // A may be the data in main memory, whose short rows the processor does not fetch ahead by itself.
    if constexpr (Rows * Vectors >= 12) __builtin_prefetch(next_a + index * kMaxRows);
    const T* const b_row = b + list.b[index];
    Vec<T> from_b[Vectors];
    PLAIT_UNROLLED
    for (int v = 0; v < Vectors; ++v) from_b[v] = load(b_row, v);
    PLAIT_UNROLLED
    for (int r = 0; r < Rows; ++r) {
      const Vec<T> from_a = splat(a[r][a_offset]);
      PLAIT_UNROLLED
      for (int v = 0; v < Vectors; ++v) sums[set][r][v] = hn::MulAdd(from_a, from_b[v], sums[set][r][v]);
    }
  };
  int64_t index = 0;
  for (const int64_t end = list.count - kSets; index <= end; index += kSets) {
    PLAIT_UNROLLED
    for (int set = 0; set < kSets; ++set) add_term(index + set, set);
  }
  if constexpr (kSets > 1) {
    for (; index < list.count; ++index) add_term(index, 0);
  }

  const bool accumulate = block.accumulate;
  PLAIT_UNROLLED
  for (int r = 0; r < Rows; ++r) {
    T* const c = block.c[r] + column;
    Vec<T> totals[Vectors];
    PLAIT_UNROLLED
    for (int v = 0; v < Vectors; ++v) {
      totals[v] = accumulate ? hn::Add(sums[0][r][v], load(c, v)) : sums[0][r][v];
      PLAIT_UNROLLED
      for (int set = 0; set < kSets - 1; ++set) totals[v] = hn::Add(totals[v], sums[set + 1][r][v]);
    }
    PLAIT_UNROLLED
    for (int v = 0; v < Vectors - 1; ++v) Whole<T>().store(totals[v], c + v * kLanes<T>);
    last.store(totals[Vectors - 1], c + (Vectors - 1) * kLanes<T>);
  }
}

template <class T>
using RegisterTile = void (*)(const RowBlock<T>&, const KList&, int64_t, int64_t);

/// The kernel for r rows and v vectors is at (v - 1) · kMaxRows + r - 1.
template <class T, int... Index>
constexpr auto register_tiles(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array<RegisterTile<T>, sizeof...(Index)>{
      register_tile<T, std::min(Index % kMaxRows + 1, rows_for(Index / kMaxRows + 1)), Index / kMaxRows + 1>...};
}

/// `count` things cut into the fewest pieces of at most `limit`, whose sizes differ by at most one.
struct EvenPieces {
  EvenPieces(int64_t count, int64_t limit)
      : pieces(ceil_div(count, limit)), small(count / pieces), large_ones(count % pieces) {}

  int64_t size(int64_t piece) const { return small + (piece < large_ones ? 1 : 0); }

  int64_t pieces;
  int64_t small;
  int64_t large_ones;
};

/// The number of rows in a register tile. A few rows less are worth it if then each tile lies within one run of
/// adjacent rows, since one load can tell whether all of those are zero.
int64_t block_height(const Gemm& product, int64_t vectors) {
  for (int64_t rows = rows_for(vectors); product.a_column_run == 1 && rows * vectors >= tuning::kMinRegisterTileSums;
       --rows) {
    if (product.a_row_run % rows == 0) return rows;
  }
  return rows_for(vectors);
}

template <class T>
int64_t elements_in_cache(double fraction) {
  return static_cast<int64_t>(fraction * static_cast<double>(core_cache_size()) / sizeof(T));
}

/// Computes a product with k = 1, for which a register tile would spend most of its time on setting up.
template <class T>
void outer_product(const Gemm& product) {
  const T* const a = static_cast<const T*>(product.a) + product.a_columns[0];
  T* const c = static_cast<T*>(product.c);
  for_each_vector<T>(product.n, [&, rows = product.m, a_rows = product.a_rows.stride, c_rows = product.c_rows.stride](
                                    int64_t column, auto lanes) HWY_ATTR {
    const Vec<T> from_b = lanes.load(static_cast<const T*>(product.b) + column);
    for (int64_t row = 0; row < rows; ++row)
      lanes.store(hn::Mul(splat(a[row * a_rows]), from_b), c + row * c_rows + column);
  });
}

/// Computes some columns of the product, few enough that a useful part of B stays in the cache while A goes by.
template <class T>
void gemm_columns(const Gemm& product, int64_t first_column, int64_t columns) {
  static constexpr auto kTiles = register_tiles<T>(std::make_integer_sequence<int, kMaxRows * kMaxVectors>());
  const int64_t vectors = ceil_div(columns, kLanes<T>);
  const EvenPieces panels(vectors, kMaxVectors);
  const EvenPieces blocks(product.m, block_height(product, panels.size(0)));
  ZeroSkipper skipper(product, blocks.size(0), vectors);

  const int64_t fitting_cache = elements_in_cache<T>(tuning::kGemmBlockCaches) / columns;
  const int64_t fitting_offsets =
      std::numeric_limits<int32_t>::max() / std::max({product.a_columns.stride, product.b_stride, int64_t{1}});
  const int64_t max_k = std::clamp<int64_t>(std::min(fitting_cache, fitting_offsets), 1, kMaxK);
  const int64_t k_block = skipper.whole_runs(product.k <= max_k ? max_k : EvenPieces(product.k, max_k).size(0));

  KList all;
  for (int64_t first_k = 0; first_k < product.k; first_k += k_block) {
    list_k(product, first_k, std::min(k_block, product.k - first_k), all);
    const T* const a = static_cast<const T*>(product.a) + first_k * product.a_columns.stride;
    RowBlock<T> block;
    block.b = static_cast<const T*>(product.b) + first_k * product.b_stride;
    block.bias = first_k == 0 ? static_cast<const T*>(product.bias) : nullptr;
    block.accumulate = product.accumulate || first_k > 0;
    for (int64_t piece = 0, row = 0; piece < blocks.pieces; ++piece) {
      const int64_t rows = blocks.size(piece);
      for (int64_t r = 0; r < rows; ++r, ++row) {
        block.a[r] = a + product.a_rows[row];
        block.c[r] = static_cast<T*>(product.c) + product.c_rows[row];
      }
      block.next_a = product.a_columns.stride == 1 && row < product.m ? a + product.a_rows[row] : block.b;
      const KList& list = skipper.needed(block, rows, all);
      if (list.count == 0 && block.accumulate && block.bias == nullptr) continue;
      for (int64_t panel = 0, column = 0; panel < panels.pieces; ++panel) {
        const int64_t width = panels.size(panel);
        const int64_t last_lanes = std::min(kLanes<T>, columns - column - (width - 1) * kLanes<T>);
        kTiles[(width - 1) * kMaxRows + rows - 1](block, list, first_column + column, last_lanes);
        column += width * kLanes<T>;
      }
    }
  }
}

void gemm_in_tiles(const Gemm& product) {
  visit_real(product.dtype, [&]<class T>(T) HWY_ATTR {
    if (product.k == 1 && product.n <= kMaxVectors * kLanes<T> && product.a_rows.table == nullptr &&
        product.c_rows.table == nullptr && product.bias == nullptr && !product.accumulate) {
      return outer_product<T>(product);
    }
    const int64_t width = round_up(EvenPieces(product.n, tuning::kMaxGemmColumns).size(0), kMaxVectors * kLanes<T>);
    for (int64_t column = 0; column < product.n; column += width) {
      gemm_columns<T>(product, column, std::min(width, product.n - column));
    }
  });
}

/// Writes the sum of each vector's lanes, and may write up to a vector more. Each round joins two vectors into one.
template <class T, int Count>
HWY_INLINE void store_sums_of_lanes(Vec<T>* vectors, T* sums) {
  int count = Count;
#if HWY_TARGET != HWY_SCALAR
  constexpr int kRounds = std::countr_zero(uint64_t{kLanes<T>});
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

constexpr int kDotRows = Isa::kRegisters >= 32 ? 4 : 2;
constexpr int kDotColumns = 5;

template <class T, int Rows, int... Columns>
void dot_rows(const Gemm& product, int64_t row, int64_t first_column, int64_t columns,
              std::integer_sequence<int, Columns...> /*widths*/) {
  static constexpr std::array kTiles{dot_tile<T, Rows, Columns + 1>...};
  const EvenPieces panels(columns, kDotColumns);
  for (int64_t panel = 0, column = first_column; panel < panels.pieces; column += panels.size(panel++)) {
    kTiles[panels.size(panel) - 1](product, row, column);
  }
}

void gemm_by_dots(const Gemm& product) {
  visit_real(product.dtype, [&]<class T>(T) HWY_ATTR {
    constexpr auto kWidths = std::make_integer_sequence<int, kDotColumns>();
    const int64_t fitting_cache = elements_in_cache<T>(tuning::kDotBlockCaches) / product.k;
    const int64_t width = round_up(fitting_cache + 1, kDotColumns);
    for (int64_t column = 0; column < product.n; column += width) {
      const int64_t columns = std::min(width, product.n - column);
      int64_t row = 0;
      for (; row + kDotRows <= product.m; row += kDotRows)
        dot_rows<T, kDotRows>(product, row, column, columns, kWidths);
      for (; row < product.m; ++row) dot_rows<T, 1>(product, row, column, columns, kWidths);
    }
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(gemm_in_tiles);
HWY_EXPORT(gemm_by_dots);

}  // namespace

void gemm(const Gemm& product) {
  if (product.m > 0 && product.n > 0) HWY_DYNAMIC_DISPATCH(gemm_in_tiles)(product);
}

void gemm_transposed(const Gemm& product) {
  // A lane's sum loses digits as it grows, so a long dot product is added up block by block.
  const int64_t k_block = kMaxSequentialTerms * host_vector_lanes();
  Gemm block = product;
  for (int64_t first = 0; first < product.k && product.n > 0; first += k_block) {
    block.k = std::min(k_block, product.k - first);
    block.a = advance(product.a, product.dtype, first);
    block.b = advance(product.b, product.dtype, first);
    HWY_DYNAMIC_DISPATCH(gemm_by_dots)(block);
    block.bias = nullptr;
    block.accumulate = true;
  }
}

}  // namespace plait
#endif

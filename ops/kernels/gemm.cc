#include "plait/ops/kernels/gemm.h"

#include <limits>

#include "plait/graph/base/lookahead.h"
#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/base/vectors.h"
#include "plait/ops/common/long_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/kernels/gemm.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/dot_tile-inl.h"
#include "plait/ops/kernels/zero_skipping-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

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
  const T* const b = static_cast<const T*>(product.b);
  T* c = static_cast<T*>(product.c);
  // The last vector of a row overlaps the one before it, since a partial store may be slow.
  const int64_t last = std::max<int64_t>(product.n - kLanes<T>, 0);
  const Partial<T> lanes(product.n - last);
  const Vec<T> last_of_b = lanes.load(b + last);
  const int64_t a_stride = product.a_rows.stride;
  const int64_t c_stride = product.c_rows.stride;
  for (int64_t row = 0, rows = product.m; row < rows; ++row, c += c_stride) {
    const Vec<T> from_a = splat(a[row * a_stride]);
    for (int64_t i = 0; i < last; i += kLanes<T>) Whole<T>().store(hn::Mul(from_a, Whole<T>().load(b + i)), c + i);
    lanes.store(hn::Mul(from_a, last_of_b), c + last);
  }
}

/// The most rows of B in a block of so many columns, which should stay in the cache while A goes by.
template <class T>
int64_t rows_of_block(const Gemm& product, int64_t columns) {
  const int64_t fitting_cache = elements_in_cache<T>(tuning::kGemmBlockCaches) / round_up(columns, kLanes<T>);
  const int64_t fitting_offsets = std::numeric_limits<int32_t>::max() / std::max<int64_t>(product.a_columns.stride, 1);
  const int64_t max_k =
      std::clamp<int64_t>(std::min(std::max(fitting_cache, tuning::kMinGemmBlockRows), fitting_offsets), 1, kMaxK);
  return product.k <= max_k ? max_k : EvenPieces(product.k, max_k).size(0);
}

/// Computes some columns of a product, one block of B after another. A block is cut into panels of one register tile's
/// width, and a packed block holds those one after another, and then the folded columns.
template <class T>
class GemmColumns {
 public:
  GemmColumns(const Gemm& product, const Packing* packing, int64_t first_column, int64_t columns)
      : product_(product),
        packing_(packing),
        first_column_(first_column),
        columns_(columns),
        folded_columns_(packing != nullptr && product.a_columns.stride == 1
                            ? folded_columns(dtype_of<T>, kLanes<T>, product.k, columns)
                            : 0),
        folded_(ceil_div(folded_columns_, kFoldedColumns<T>)),
        vectors_(ceil_div(columns - folded_columns_, kLanes<T>)),
        panels_(std::max<int64_t>(vectors_, 1), widest_panel()),
        blocks_(product.m, block_height(product, panels_.size(0))),
        skipper_(product, blocks_.size(0), vectors_) {}

  /// Packs B at `packed`, if at all, and returns the place for the next columns.
  T* run(T* packed) {
    const int64_t k_block = skipper_.whole_runs(rows_of_block<T>(product_, columns_));
    for (int64_t first_k = 0; first_k < product_.k; first_k += k_block) {
      const int64_t k = std::min(k_block, product_.k - first_k);
      if (packing_ != nullptr && packing_->mode != Packing::Mode::reuse) pack(first_k, k, packed);
      multiply(first_k, k, packed);
      if (packing_ != nullptr && packing_->mode != Packing::Mode::by_block) {
        packed += (k * vectors_ + ceil_div(k, kFoldedTerms<T>) * folded_) * kLanes<T>;
      }
    }
    return packed;
  }

 private:
  int64_t widest_panel() const {
    if (product_.m == 1 && packing_ == nullptr) return kMaxLoneRowVectors;
    return vectors_ % 2 == 1 ? kMaxOddVectors : kMaxVectors;
  }

  /// Calls `visit(column, vectors)` for each panel but the folded one.
  template <class Visit>
  HWY_INLINE void for_each_panel(const Visit& visit) const {
    for (int64_t panel = 0, vector = 0; vector < vectors_; vector += panels_.size(panel++)) {
      visit(vector * kLanes<T>, panels_.size(panel));
    }
  }

  void pack(int64_t first_k, int64_t k, T* packed) const {
    const int64_t k_stride = packing_->transposed ? 1 : product_.b_stride;
    const int64_t column_stride = packing_->transposed ? product_.b_stride : 1;
    const T* const b = static_cast<const T*>(product_.b) + first_k * k_stride + first_column_ * column_stride;
    // A few rows go through all panels before the next do, since the processor prefetches only along rows.
    const int64_t rows_at_once = packing_->transposed ? k : tuning::kRowsPackedAtOnce;
    for (int64_t row = 0; row < k; row += rows_at_once) {
      const int64_t rows = std::min(rows_at_once, k - row);
      for_each_panel([&](int64_t column, int64_t vectors) HWY_ATTR {
        const int64_t width = vectors * kLanes<T>;
        const int64_t count = std::min(width, columns_ - column);
        const T* from = b + row * k_stride + column * column_stride;
        T* to = packed + column * k + row * width;
        if (packing_->transposed)
          return LoopNest{{rows, 1, width}, {count, column_stride, 1}}.copy(dtype_of<T>, from, to);
        for (int64_t r = 0; r < rows; ++r, from += k_stride, to += width) {
          for_each_vector<T>(count,
                             [=](int64_t i, auto lanes) HWY_ATTR { Whole<T>().store(lanes.load(from + i), to + i); });
        }
      });
    }
    const int64_t column = vectors_ * kLanes<T>;
    if (folded_ > 0)
      fold_columns(b + column * column_stride, k_stride, column_stride, k, folded_columns_, folded_,
                   packed + column * k);
  }

  int64_t first_row_of(int64_t block) const { return block * blocks_.small + std::min(block, blocks_.large_ones); }

  /// The first panel prefetches the next rows of A, which may be the data in main memory. The others prefetch the next
  /// panel of B, since weights seldom stay in the cache from one call to the next, unless they skip many of its rows.
  HWY_INLINE void look_ahead(Panel<T>& panel, bool is_first, bool skips, int64_t k, int64_t row, int64_t rows) const {
    if (is_first && product_.a_columns.stride == 1) {
      panel.ahead_per_tile = rows * product_.a_rows.stride;
      panel.ahead_per_line = kMaxRows;
      panel.ahead = panel.a + product_.a_rows[row] + panel.ahead_per_tile;
    } else if constexpr (Isa::kRegisters < 32) {
      // Narrow tiles reuse their panel from the first-level cache, from which the next one would evict it.
      panel.ahead_per_tile = 0;
      panel.ahead_per_line = panel.b_stride;
      panel.ahead = panel.b + tuning::kPrefetchedTerms * panel.b_stride;
    } else {
      panel.ahead_per_tile = kCacheLine / sizeof(T);
      panel.ahead_per_line = skips ? 0 : panel.b_stride;
      panel.ahead = panel.b + (packing_ != nullptr ? k * panel.b_stride : panel.columns);
    }
  }

  /// Has some tiles prefetch for the thread's `Lookahead` instead, as long as that has anything left.
  HWY_INLINE void serve_lookahead(Panel<T>& panel, int64_t terms, int64_t tiles) const {
    if (std::min(product_.m, product_.k) * product_.n > tuning::kMaxWeightsToLookAhead) return;
    const std::byte* const from = lookahead_.take(tiles * terms * kCacheLine);
    if (from == nullptr) return;
    panel.ahead = reinterpret_cast<const T*>(from);
    panel.ahead_per_line = kCacheLine / sizeof(T);
    panel.ahead_per_tile = terms * kCacheLine / sizeof(T);
  }

  /// Takes a few blocks of A's rows at a time through all panels, so that both stay in the cache.
  void multiply(int64_t first_k, int64_t k, const T* packed) {
    KList all;
    list_k(product_, first_k, k, all);
    const T* const b = static_cast<const T*>(product_.b) + first_k * product_.b_stride + first_column_;
    const T* const bias = first_k == 0 ? static_cast<const T*>(product_.bias) : nullptr;
    Panel<T> panel{.a = static_cast<const T*>(product_.a) + first_k * product_.a_columns.stride,
                   .a_rows = product_.a_rows,
                   .c_rows = product_.c_rows,
                   .accumulate = product_.accumulate || first_k > 0};
    const auto move_to = [&](int64_t column, int64_t width) HWY_ATTR {
      panel.b = packing_ != nullptr ? packed + column * k : b + column;
      panel.b_stride = packing_ != nullptr ? width : product_.b_stride;
      panel.c = static_cast<T*>(product_.c) + first_column_ + column;
      panel.columns = std::min(width, columns_ - column);
      panel.has_whole_vectors = packing_ != nullptr || panel.columns == width;
      panel.bias = bias != nullptr ? bias + first_column_ + column : nullptr;
    };

    for (int64_t block = 0, end_block = 0; block < blocks_.pieces; block = end_block) {
      const int64_t row = first_row_of(block);
      const ZeroSkipper::Needed needed = skipper_.needed(panel, row, blocks_.size(block), all);
      end_block = std::min(block + std::min(needed.blocks, tuning::kGemmTilesAtOnce), blocks_.pieces);
      const int64_t end = first_row_of(end_block);
      const int64_t first_small = first_row_of(std::clamp(blocks_.large_ones, block, end_block));
      if (needed.list.count == 0 && panel.accumulate && bias == nullptr) continue;
      for_each_panel([&](int64_t column, int64_t vectors) HWY_ATTR {
        move_to(column, vectors * kLanes<T>);
        const auto run_tiles = [&](int64_t rows, int64_t from, int64_t to) HWY_ATTR {
          if (from == to) return;
          look_ahead(panel, column == 0, needed.list.count < k, k, from, rows);
          if (rows * vectors >= tuning::kMinRegisterTileSums)
            serve_lookahead(panel, needed.list.count, (to - from) / rows);
          register_tiles_of<T>(rows, vectors)(panel, needed.list, from, to);
        };
        run_tiles(blocks_.small + 1, row, first_small);
        run_tiles(blocks_.small, first_small, end);
      });
    }
    if (folded_ == 0) return;
    move_to(vectors_ * kLanes<T>, folded_columns_);
    folded_tiles_of<T>(folded_)(panel, k, 0, product_.m);
  }

  const Gemm& product_;
  const Packing* packing_;
  int64_t first_column_;
  int64_t columns_;
  int64_t folded_columns_;
  int64_t folded_;   ///< The vectors of the folded panel.
  int64_t vectors_;  ///< Those of all other panels.
  EvenPieces panels_;
  EvenPieces blocks_;
  ZeroSkipper skipper_;
  Lookahead& lookahead_ = Lookahead::of_this_thread();
};

void gemm_in_tiles(const Gemm& product, const Packing* packing) {
  visit_real(product.dtype, [&]<class T>(T) HWY_ATTR {
    if (product.k == 1 && packing == nullptr && product.a_rows.table == nullptr && product.c_rows.table == nullptr &&
        product.bias == nullptr && !product.accumulate) {
      return outer_product<T>(product);
    }
    const int64_t width = round_up(EvenPieces(product.n, tuning::kMaxGemmColumns).size(0), kMaxVectors * kLanes<T>);
    T* packed = packing != nullptr ? static_cast<T*>(packing->memory) : nullptr;
    for (int64_t column = 0; column < product.n; column += width) {
      packed = GemmColumns<T>(product, packing, column, std::min(width, product.n - column)).run(packed);
    }
  });
}

void gemm_by_dots(const Gemm& product) {
  visit_real(product.dtype, [&]<class T>(T) HWY_ATTR {
    const int64_t fitting_cache = elements_in_cache<T>(tuning::kDotBlockCaches) / product.k;
    const int64_t width = round_up(fitting_cache + 1, kDotColumns);
    constexpr int64_t kRowsAtOnce = tuning::kGemmTilesAtOnce * kDotRows;
    for (int64_t column = 0; column < product.n; column += width) {
      for (int64_t row = 0; row < product.m; row += kRowsAtOnce) {
        dot_block<T>(product, row, std::min(row + kRowsAtOnce, product.m), column, std::min(width, product.n - column),
                     std::make_integer_sequence<int, kDotColumns>());
      }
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
  if (product.m > 0 && product.n > 0) HWY_DYNAMIC_DISPATCH(gemm_in_tiles)(product, nullptr);
}

void gemm_packed(const Gemm& product, const Packing& packing) {
  if (product.m > 0 && product.n > 0) HWY_DYNAMIC_DISPATCH(gemm_in_tiles)(product, &packing);
}

int64_t folded_columns(DType dtype, int64_t lanes, int64_t k, int64_t n) {
  const int64_t terms = kFoldBytes / size_of(dtype);
  if (lanes < terms || k < tuning::kMinFoldedTerms) return 0;
  const int64_t columns_in_vector = lanes / terms;
  const int64_t ragged = n % lanes;
  if (ragged == 0 || ragged > lanes - columns_in_vector) return 0;
  // A tile that holds whole rows of C stores whole vectors. Only AVX-512 has the room for that, and only
  // with doubles is it worth adding up the lanes of all columns.
  const bool fits_one_tile =
      dtype == DType::float64 && lanes == 8 && n % columns_in_vector == 0 && n <= kMaxFoldedVectors * columns_in_vector;
  return fits_one_tile ? n : ragged;
}

// Folding rounds a block's rows up, but takes less room for each than a whole vector would. Only a short last block may
// not make up for the rounding.
int64_t packed_bytes(DType dtype, int64_t k, int64_t n) {
  return k * round_up(n * size_of(dtype), kCacheLine) + kFoldBytes * kCacheLine;
}

int64_t packed_block_bytes(DType dtype, int64_t k, int64_t n) {
  const auto largest = static_cast<int64_t>(tuning::kGemmBlockCaches * static_cast<double>(core_cache_size()));
  return std::min(packed_bytes(dtype, k, n),
                  largest + packed_bytes(dtype, tuning::kMinGemmBlockRows, tuning::kMaxGemmColumns));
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

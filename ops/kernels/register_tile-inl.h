// This file holds the innermost loops of our GEMM, which keep a few rows and vectors of C in registers.
#if defined(PLAIT_OPS_KERNELS_REGISTER_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_KERNELS_REGISTER_TILE_INL_H
#undef PLAIT_OPS_KERNELS_REGISTER_TILE_INL_H
#else
#define PLAIT_OPS_KERNELS_REGISTER_TILE_INL_H
#endif

#include <array>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/simd-inl.h"
#include "plait/ops/kernels/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

// A register tile holds as many sums as leave room for its operands.
constexpr int kMaxVectors = Isa::kRegisters >= 32 ? 4 : 2;
constexpr int kMaxRows = HWY_TARGET == HWY_SCALAR ? 2 : 8;
/// A product of one row has wider tiles, which read more of each row of B at a time.
constexpr int kMaxLoneRowVectors = Isa::kRegisters >= 32 ? 16 : 12;
/// With few registers, an odd number of vectors goes in lower and wider tiles, since a tile of one vector is slow.
constexpr int kMaxOddVectors = Isa::kAvx2 && Isa::kRegisters < 32 ? 3 : kMaxVectors;
constexpr int rows_for(int64_t vectors) {
  if (vectors > kMaxVectors) return vectors == kMaxOddVectors ? 4 : 1;
  return std::min(kMaxRows, vectors < kMaxVectors ? 8 : 6);
}

constexpr int64_t kMaxK = 1024;

/// `count` things cut into the fewest pieces of at most `limit`, whose sizes differ by at most one.
struct EvenPieces {
  EvenPieces(int64_t count, int64_t limit) : small(count) {
    if (count <= limit) return;  // A small product would notice the divisions.
    pieces = ceil_div(count, limit);
    small = count / pieces;
    large_ones = count % pieces;
  }

  int64_t size(int64_t piece) const { return small + (piece < large_ones ? 1 : 0); }

  int64_t pieces = 1;
  int64_t small;
  int64_t large_ones = 0;
};

/// The indices along k that a register tile visits, as offsets into A and as rows of B.
struct KList {
  int64_t count = 0;
  int64_t a_stride = 0;  ///< It is zero unless the list has all indices, at offsets that are this far apart.
  // Both arrays have room to write a whole vector past the end.
  alignas(kCacheLine) int32_t a[kMaxK + kLanes<int32_t>];
  alignas(kCacheLine) int32_t b[kMaxK + kLanes<int32_t>];
};

/// Lists `count` indices from `first` on. They are relative to that row of B and, without a table, to that column of A.
inline void list_k(const Gemm& product, int64_t first, int64_t count, KList& list) {
  const Tag<int32_t> d;
  list.count = count;
  list.a_stride = product.a_columns.table != nullptr ? 0 : product.a_columns.stride;
  for (int64_t i = 0; i < count; i += kLanes<int32_t>) {
    const auto indices = hn::Min(hn::Iota(d, static_cast<int32_t>(i)), hn::Set(d, static_cast<int32_t>(count - 1)));
    hn::Store(hn::Mul(indices, hn::Set(d, static_cast<int32_t>(product.a_columns.stride))), d, list.a + i);
    hn::Store(indices, d, list.b + i);
  }
  if (product.a_columns.table != nullptr) std::copy_n(product.a_columns.table + first, count, list.a);
}

/// The part of a product that has one register tile's columns, and one block of k.
template <class T>
struct Panel {
  const T* a;
  Offsets a_rows;
  const T* b;
  int64_t b_stride;
  T* c;
  Offsets c_rows;
  int64_t columns;
  bool has_whole_vectors;  ///< Whether the last vector of each row of B may be read whole.
  const T* bias;
  bool accumulate;
  /// With each term, a tile prefetches a cache line of what later tiles read. This is the first of those lines.
  const T* ahead;
  int64_t ahead_per_line;
  int64_t ahead_per_tile;
};

template <class T, int Rows>
HWY_INLINE void find_rows(T* matrix, const Offsets& offsets, int64_t row, T* (&rows)[Rows]) {
  if (offsets.table != nullptr) {
    PLAIT_UNROLLED
    for (int r = 0; r < Rows; ++r) rows[r] = matrix + offsets.table[row + r];
  } else {
    rows[0] = matrix + row * offsets.stride;
    PLAIT_UNROLLED
    for (int r = 1; r < Rows; ++r) rows[r] = rows[r - 1] + offsets.stride;
  }
}

/// C may have left the cache, as the gradient of large weights does between tiles.
template <class T, int Rows, int Vectors>
HWY_INLINE void prefetch_tile(const Panel<T>& panel, int64_t row) {
  const T* c = panel.c + row * panel.c_rows.stride;
  PLAIT_UNROLLED
  for (int r = 0; r < Rows; ++r, c += panel.c_rows.stride) {
    PLAIT_UNROLLED
    for (int i = 0; i < Vectors * kLanes<T>; i += kCacheLine / sizeof(T)) __builtin_prefetch(c + i, 1);
  }
}

template <class T, int Rows, int Vectors>
HWY_INLINE void store_tile(const Panel<T>& panel, int64_t row, const Vec<T> (&sums)[Rows][Vectors],
                           const Partial<T>& last) {
  T* c[Rows];
  find_rows(panel.c, panel.c_rows, row, c);
  const auto store = [&](const auto& last_lanes, bool accumulates) PLAIT_INLINE_LAMBDA {
    PLAIT_UNROLLED
    for (int r = 0; r < Rows; ++r) {
      PLAIT_UNROLLED
      for (int v = 0; v < Vectors; ++v) {
        const auto put = [&](const auto& lanes, T* to) PLAIT_INLINE_LAMBDA {
          lanes.store(accumulates ? hn::Add(sums[r][v], lanes.load(to)) : sums[r][v], to);
        };
        v + 1 < Vectors ? put(Whole<T>(), c[r] + v * kLanes<T>) : put(last_lanes, c[r] + v * kLanes<T>);
      }
    }
  };
  if constexpr (Isa::kFastMaskedStores) {
    panel.accumulate ? store(last, true) : store(last, false);
  } else if (panel.columns == Vectors * kLanes<T>) {
    panel.accumulate ? store(Whole<T>(), true) : store(Whole<T>(), false);
  } else {
    store(last, panel.accumulate);
  }
}

/// Computes the rows of a panel from `row` to `end`, in tiles of `Rows` rows and `Vectors` vectors.
template <class T, int Rows, int Vectors>
void register_tiles(const Panel<T>& panel, const KList& list, int64_t row, int64_t end) {
  // With few sums, each addition would wait for the one before it; so the terms take turns at several sets of sums.
  constexpr int kSets = std::clamp(8 / (Rows * Vectors), 1, 4);
  const Partial<T> last(panel.columns - (Vectors - 1) * kLanes<T>);
  const auto load = [&](const T* from, int v) PLAIT_INLINE_LAMBDA {
    return v + 1 < Vectors ? Whole<T>().load(from + v * kLanes<T>) : last.load(from + v * kLanes<T>);
  };

  for (const T* tile_ahead = panel.ahead; row < end; row += Rows, tile_ahead += panel.ahead_per_tile) {
    Vec<T> sums[kSets][Rows][Vectors];
    const T* a[Rows];
    find_rows(panel.a, panel.a_rows, row, a);
    if (Rows * Vectors >= 12 && panel.accumulate) prefetch_tile<T, Rows, Vectors>(panel, row);
    PLAIT_UNROLLED
    for (int v = 0; v < Vectors; ++v) {
      const Vec<T> start = panel.bias != nullptr ? load(panel.bias, v) : splat<T>(0);
      PLAIT_UNROLLED
      for (int i = 0; i < kSets * Rows; ++i) sums[i / Rows][i % Rows][v] = i < Rows ? start : splat<T>(0);
    }

    const auto add_term = [&](int64_t a_offset, const T* b_row, const auto& last_lanes, int set) PLAIT_INLINE_LAMBDA {
      Vec<T> from_b[Vectors];
      PLAIT_UNROLLED
      for (int v = 0; v < Vectors - 1; ++v) from_b[v] = Whole<T>().load(b_row + v * kLanes<T>);
      from_b[Vectors - 1] = last_lanes.load(b_row + (Vectors - 1) * kLanes<T>);
      PLAIT_UNROLLED
      for (int r = 0; r < Rows; ++r) {
        const Vec<T> from_a = splat(a[r][a_offset]);
        PLAIT_UNROLLED
        for (int v = 0; v < Vectors; ++v) sums[set][r][v] = hn::MulAdd(from_a, from_b[v], sums[set][r][v]);
      }
    };
    const T* const b = panel.b;
    const int64_t b_stride = panel.b_stride;
    const int64_t ahead_per_line = panel.ahead_per_line;
    const T* ahead = tile_ahead;
    const auto prefetch = [&]() PLAIT_INLINE_LAMBDA {
      if constexpr (Rows * Vectors >= 12) __builtin_prefetch(ahead);
      ahead += ahead_per_line;
    };
    int64_t index = 0;
    // With only a dozen multiply-adds to a term, reading the list would leave them waiting for the instruction decoder.
    if constexpr (Isa::kRegisters < 32 && kSets == 1 && Rows > 1) {
      if (list.a_stride != 0 && panel.has_whole_vectors) {
        const int64_t a_stride = list.a_stride;
        index = list.count;
        const T* b_row = b;
        for (int64_t a_offset = 0, a_end = index * a_stride; a_offset != a_end;
             a_offset += a_stride, b_row += b_stride) {
          prefetch();
          add_term(a_offset, b_row, Whole<T>(), 0);
        }
      }
    }
    for (const int64_t last_index = list.count - kSets; index <= last_index; index += kSets) {
      if constexpr (Isa::kRegisters >= 32) prefetch();
      PLAIT_UNROLLED
      for (int set = 0; set < kSets; ++set)
        add_term(list.a[index + set], b + list.b[index + set] * b_stride, last, set);
    }
    if constexpr (kSets > 1) {
      for (; index < list.count; ++index) add_term(list.a[index], b + list.b[index] * b_stride, last, 0);
    }

    PLAIT_UNROLLED
    for (int i = Rows * Vectors; i < kSets * Rows * Vectors; ++i) {
      Vec<T>& total = sums[0][i / Vectors % Rows][i % Vectors];
      total = hn::Add(total, sums[i / Vectors / Rows][i / Vectors % Rows][i % Vectors]);
    }
    store_tile(panel, row, sums[0], last);
  }
}

/// The kernel for r rows and v vectors is at (v - 1) · kMaxRows + r - 1.
template <class T, int... Index>
constexpr auto list_register_tiles(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array{
      register_tiles<T, std::min(Index % kMaxRows + 1, rows_for(Index / kMaxRows + 1)), Index / kMaxRows + 1>...};
}

template <class T>
HWY_INLINE auto register_tiles_of(int64_t rows, int64_t vectors) {
  static constexpr auto kTiles =
      list_register_tiles<T>(std::make_integer_sequence<int, kMaxRows * kMaxLoneRowVectors>());
  return kTiles[(vectors - 1) * kMaxRows + rows - 1];
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

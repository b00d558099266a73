// This file finds the indices along k at which a register tile's rows of A are not all zero.
#if defined(PLAIT_OPS_KERNELS_ZERO_SKIPPING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_KERNELS_ZERO_SKIPPING_INL_H
#undef PLAIT_OPS_KERNELS_ZERO_SKIPPING_INL_H
#else
#define PLAIT_OPS_KERNELS_ZERO_SKIPPING_INL_H
#endif

#include <array>
#include <limits>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/simd-inl.h"
#include "plait/graph/base/tuning.h"
#include "plait/ops/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// The lanes that `keep` selects, moved to the front. Without AVX-512, Highway 1.0 rebuilds its table at every call.
template <class V, class D = hn::DFromV<V>>
HWY_INLINE V compressed(V vector, hn::Mask<D> keep) {
  constexpr size_t kCount = hn::MaxLanes(D());
  if constexpr (kCount == 1 || kCount > 8) {
    return hn::Compress(vector, keep);
  } else {
    static constexpr auto kOrders = [] {
      std::array<std::array<int32_t, kCount>, size_t{1} << kCount> orders{};
      for (size_t bits = 0; bits < orders.size(); ++bits) {
        for (size_t lane = 0, kept = 0; lane < kCount; ++lane) {
          if ((bits >> lane) % 2 == 1) orders[bits][kept++] = static_cast<int32_t>(lane);
        }
      }
      return orders;
    }();
    return hn::TableLookupLanes(vector, hn::SetTableIndices(D(), kOrders[lane_bits<hn::TFromD<D>>(keep)].data()));
  }
}

/// Finds the columns in which a block of A's rows is not all zero, for as long as scanning saves more than it costs.
class ZeroSkipper {
 public:
  ZeroSkipper(const Gemm& product, int64_t rows, int64_t vectors)
      : has_table_(product.a_columns.table != nullptr),
        run_(product.a_columns.table != nullptr ? product.a_column_run
             : product.a_columns.stride == 1    ? kMaxK
                                                : 1) {
    // These costs are in cycles for each column.
    const float computing = static_cast<float>(std::max(rows * vectors, tuning::kMinMultiplyAddsPerColumn)) * 2 /
                            static_cast<float>(tuning::kFlopsPerLaneAndCycle);
    const bool rows_adjacent =
        rows <= kLanes<float> &&
        (product.a_rows.stride == 1 || (rows > 1 && product.a_row_run % rows == 0 && product.m % rows == 0));
    const float scanning = run_ > 1 ? static_cast<float>(rows + tuning::kCyclesPerScannedVector) /
                                          static_cast<float>(std::min(run_, kLanes<float>))
                                    : tuning::kCyclesPerScannedColumn;
    max_kept_ = tuning::kMaxScanTimeFraction - scanning / computing;
    enabled_ = product.dtype == DType::float32 && (run_ > 1 || rows_adjacent) &&
               product.k >= tuning::kMinScannedColumns && max_kept_ > tuning::kMinKeptFraction;
  }

  /// How many indices may be listed together, up to `limit`. A list must not start in the middle of a run.
  int64_t whole_runs(int64_t limit) {
    if (run_ < limit) return limit / run_ * run_;
    enabled_ = enabled_ && !has_table_;
    return limit;
  }

  /// The indices that the next blocks of rows need, and how many blocks that holds for.
  struct Needed {
    const KList& list;
    int64_t blocks;
  };

  /// Looks at the block of `rows` rows from `row` on.
  template <class T>
  Needed needed(const Panel<T>& panel, int64_t row, int64_t rows, const KList& all) {
    if constexpr (std::is_same_v<T, float>) {
      if (enabled_) {
        run_ > 1 ? scan_along_rows(panel, row, rows, all) : scan_across_rows(panel.a + panel.a_rows[row], rows, all);
        const float kept = static_cast<float>(kept_.count) / static_cast<float>(all.count);
        // Each time that a scan does not pay, the wait before the next one grows.
        wait_ = kept <= max_kept_ ? 0 : std::min(2 * wait_ + 1, kMaxK);
        has_paid_ = has_paid_ || wait_ == 0;
        if (!has_paid_ && kept > tuning::kMaxScanTimeFraction) wait_ = std::max(wait_, tuning::kBlocksAfterDenseScan);
        return wait_ <= 1 ? Needed{kept_, 1} : Needed{all, wait_};
      }
    }
    return {all, std::numeric_limits<int32_t>::max()};
  }

 private:
  static HWY_INLINE Vec<int32_t> bits_at(const float* from, Partial<float> lanes) {
    return hn::BitCast(Tag<int32_t>(), lanes.load(from));
  }

  /// Adds the selected ones of a vector of indices to the `count` that are kept, and returns how many those are then.
  HWY_INLINE int64_t keep(const KList& all, int64_t index, hn::Mask<Tag<int32_t>> selected, int64_t count) {
    const Tag<int32_t> d;
    hn::StoreU(compressed(hn::LoadU(d, all.a + index), selected), d, kept_.a + count);
    hn::StoreU(compressed(hn::LoadU(d, all.b + index), selected), d, kept_.b + count);
    return count + static_cast<int64_t>(hn::CountTrue(d, selected));
  }

  void scan_along_rows(const Panel<float>& panel, int64_t row, int64_t rows, const KList& all) {
    const Tag<int32_t> d;
    const int64_t run = run_;
    const int64_t total = all.count;
    // The first row stands in for those that a short block lacks, so that the loop over them can be unrolled.
    const float* a[kMaxRows];
    PLAIT_UNROLLED
    for (int r = 0; r < kMaxRows; ++r) a[r] = panel.a + panel.a_rows[r < rows ? row + r : row];
    int64_t count = 0;
    for (int64_t start = 0; start < total; start += run) {
      const int64_t end = std::min(start + run, total);
      for (int64_t index = start; index < end; index += kLanes<float>) {
        const Partial<float> lanes(std::min(end - index, kLanes<float>));
        const int64_t offset = all.a[index];
        auto any = bits_at(a[0] + offset, lanes);
        if (rows > 1) {
          PLAIT_UNROLLED
          for (int r = 1; r < kMaxRows; ++r) any = hn::Or(any, bits_at(a[r] + offset, lanes));
        }
        count = keep(all, index, hn::Ne(any, hn::Zero(d)), count);
      }
    }
    kept_.count = count;
  }

  void scan_across_rows(const float* a, int64_t rows, const KList& all) {
    const Tag<int32_t> d;
    const Partial<float> lanes(rows);
    const int64_t total = all.count;
    // This takes two passes, because appending indices one by one would make each wait for the one before.
    uint8_t nonzero_rows[kMaxK + kLanes<int32_t> + 8];
    for (int64_t index = 0; index < total; ++index) {
      hn::StoreMaskBits(d, hn::Ne(bits_at(a + all.a[index], lanes), hn::Zero(d)), nonzero_rows + index);
    }
    std::fill_n(nonzero_rows + total, kLanes<int32_t>, 0);
    int64_t count = 0;
    for (int64_t index = 0; index < total; index += kLanes<int32_t>) {
      const auto flags = hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, Tag<int32_t>>(), nonzero_rows + index));
      count = keep(all, index, hn::Ne(flags, hn::Zero(d)), count);
    }
    kept_.count = count;
  }

  bool has_table_;
  int64_t run_;
  float max_kept_;
  bool enabled_;
  bool has_paid_ = false;
  int64_t wait_ = 0;
  KList kept_;
};

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// This file holds what the kernels share that reduce along rows: softmax, attention and layer norm.
#if defined(PLAIT_OPS_KERNELS_ROW_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_KERNELS_ROW_SUMS_INL_H
#undef PLAIT_OPS_KERNELS_ROW_SUMS_INL_H
#else
#define PLAIT_OPS_KERNELS_ROW_SUMS_INL_H
#endif

#include <array>
#include <limits>
#include <numbers>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Computes exp(x) for an x that is not positive, as after subtracting a maximum. That takes less work than `exp_of`.
/// The result is exactly 1 at 0, and exactly 0 where it would be denormal. NaN stays NaN.
template <class T>
HWY_INLINE Vec<T> exp_of_nonpositive(Vec<T> x) {
  constexpr int kDegree = sizeof(T) == 4 ? 6 : 12;
  // The Taylor series of 2^r, for r from -1/2 to 1/2.
  constexpr auto kSeries = [] {
    std::array<double, kDegree + 1> series{1};
    for (int i = 1; i <= kDegree; ++i) series[i] = series[i - 1] * std::numbers::ln2 / i;
    return series;
  }();
  const Vec<T> rounder = splat(kExponentRounder<T>);
  const Vec<T> log2e = splat(std::numbers::log2e_v<T>);
  x = at_least(x, splat((1 - std::numeric_limits<T>::max_exponent) * std::numbers::ln2_v<T>));
  const Vec<T> rounded = hn::MulAdd(x, log2e, rounder);
  const Vec<T> rest = hn::MulAdd(x, log2e, hn::Sub(rounder, rounded));
  Vec<T> power = splat(static_cast<T>(kSeries[kDegree]));
  PLAIT_UNROLLED
  for (int i = kDegree - 1; i >= 0; --i) power = hn::MulAdd(power, rest, splat(static_cast<T>(kSeries[i])));
  return hn::Mul(power, power_of_two(Tag<T>(), rounded));
}

/// Finds `Count` sums along a row at once, with the lanes of each still apart. `add(position, lanes, sums)` adds the
/// terms of one vector. The runs of a long row are added up with compensation, so that it loses no digits.
template <class T, int Count, class Add>
HWY_INLINE void sum_along(int64_t width, Vec<T>* totals, const Add& add) {
  constexpr int64_t kRun = 64 * kLanes<T>;
  const auto sum_run = [&](int64_t first, Vec<T>* sums) PLAIT_INLINE_LAMBDA {
    PLAIT_UNROLLED
    for (int i = 0; i < Count; ++i) sums[i] = splat<T>(0);
    for_each_vector<T>(std::min(kRun, width - first),
                       [&](int64_t at, auto lanes) PLAIT_INLINE_LAMBDA { add(first + at, lanes, sums); });
  };
  sum_run(0, totals);
  if (width <= kRun) return;
  Vec<T> errors[Count];
  PLAIT_UNROLLED
  for (int i = 0; i < Count; ++i) errors[i] = splat<T>(0);
  for (int64_t first = kRun; first < width; first += kRun) {
    Vec<T> sums[Count];
    sum_run(first, sums);
    PLAIT_UNROLLED
    for (int i = 0; i < Count; ++i) {
      const Vec<T> term = hn::Sub(sums[i], errors[i]);
      const Vec<T> total = hn::Add(totals[i], term);
      errors[i] = hn::IfThenElseZero(hn::IsFinite(total), hn::Sub(hn::Sub(total, totals[i]), term));
      totals[i] = total;
    }
  }
}

/// One vector for each row of a block, whose lanes are yet to be combined. Doing that for all rows at once takes three
/// instructions a row, and leaves each row's number in a lane of its own.
template <class T>
struct RowVectors {
  Vec<T> sums(int64_t rows) { return combined<false>(rows); }
  Vec<T> maxima(int64_t rows) { return combined<true>(rows); }

  Vec<T> of_row[kLanes<T>];

 private:
  template <bool Largest>
  HWY_NOINLINE Vec<T> combined(int64_t rows) {
    for (int64_t row = rows; row < kLanes<T>; ++row) of_row[row] = of_row[0];
    return joined<Largest, kLanes<T>>(of_row);
  }

  template <bool Largest, int64_t Count>
  static HWY_INLINE Vec<T> joined(const Vec<T>* vectors) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (Count > 1) {
      const Vec<T> low = joined<Largest, Count / 2>(vectors);
      const Vec<T> high = joined<Largest, Count / 2>(vectors + Count / 2);
      const Vec<T> even = hn::ConcatEven(Tag<T>(), high, low);
      const Vec<T> odd = hn::ConcatOdd(Tag<T>(), high, low);
      return Largest ? hn::Max(even, odd) : hn::Add(even, odd);
    }
#endif
    return *vectors;
  }
};

/// One number for each row of a block.
template <class T>
class RowNumbers {
 public:
  HWY_INLINE explicit RowNumbers(Vec<T> vector) { Whole<T>().store(vector, numbers_); }

  HWY_INLINE Vec<T> all() const { return Whole<T>().load(numbers_); }
  HWY_INLINE T operator[](int64_t row) const { return numbers_[row]; }

 private:
  alignas(sizeof(T) * kLanes<T>) T numbers_[kLanes<T>];
};

/// The rows in a block, which is read several times and so must stay in the first-level cache.
template <class T>
HWY_INLINE int64_t rows_in_block(int64_t width) {
  constexpr int64_t kRowBlockBytes = 8 << 10;
  return std::clamp<int64_t>(kRowBlockBytes / (width * int64_t{sizeof(T)}), 1, kLanes<T>);
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

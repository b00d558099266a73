// A transform spreads each pixel's rounding error over its whole block. This finds where that would be noticed.
#if defined(PLAIT_OPS_BLOCK_SURVEY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_BLOCK_SURVEY_INL_H
#undef PLAIT_OPS_BLOCK_SURVEY_INL_H
#else
#define PLAIT_OPS_BLOCK_SURVEY_INL_H
#endif

#include <limits>

#include "plait/ops/block_transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

struct BlockSurvey {
  /// Whether a pixel is not finite, or would drown the others.
  bool has_outlier;
  /// For each row of the maps, a bit for each position whose filter sees more than zeros. The others must come out as
  /// exactly the bias, since a ReLU's gradient tells 0 from the least number above it.
  uint64_t lit[Fourier<float>::kLargest];
};

/// Whether some element is not finite, or over about a thousand times the geometric mean of those that are not zero.
template <class T>
bool has_outlier(const Block<const T>& block) {
  using Bits = hwy::MakeSigned<T>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  constexpr int64_t kNotFinite = 2 * std::numeric_limits<T>::max_exponent - 1;
  constexpr int64_t kWidestRange = 10;
  const Tag<Bits> d;
  Vec<Bits> largest = hn::Zero(d);
  Vec<Bits> sum = hn::Zero(d);
  Vec<Bits> count = hn::Zero(d);
  for (int64_t y = 0; y < block.size.height; ++y) {
    for_each_vector<T>(block.size.width * block.channels, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      const Vec<T> sizes = hn::Abs(lanes.load(block.first + y * block.row_step + i));
      const Vec<Bits> exponents = hn::ShiftRight<kFractionBits>(hn::BitCast(d, sizes));
      largest = hn::Max(largest, exponents);
      sum = hn::Add(sum, exponents);
      count = hn::Add(count, hn::Min(exponents, hn::Set(d, 1)));
    });
  }
  const int64_t exponent = hn::GetLane(hn::MaxOfLanes(d, largest));
  return exponent == kNotFinite || (exponent - kWidestRange) * sum_of_lanes<Bits>(count) > sum_of_lanes<Bits>(sum);
}

/// A bit for each pixel of a row that is not zero in all channels.
template <class T>
HWY_INLINE uint64_t lit_pixels(const T* row, int64_t width, int64_t channels) {
  const Tag<T> d;
  uint64_t bits = 0;
  if (channels == 1) {
    for_each_vector<T>(width, [&](int64_t x, auto lanes) PLAIT_INLINE_LAMBDA {
      uint8_t bytes[8];
      const size_t stored = hn::StoreMaskBits(d, hn::Ne(lanes.load(row + x), hn::Zero(d)), bytes);
      bits |= ((stored > 1 ? uint64_t{bytes[1]} << 8 : 0) | bytes[0]) << x;
    });
    return bits;
  }
  for (int64_t x = 0; x < width; ++x) {
    Vec<T> any = hn::Zero(d);
    for_each_vector<T>(channels, [&](int64_t i, auto lanes)
                                     PLAIT_INLINE_LAMBDA { any = hn::Or(any, lanes.load(row + x * channels + i)); });
    bits |= uint64_t{!hn::AllTrue(d, hn::Eq(hn::Abs(any), hn::Zero(d)))} << x;
  }
  return bits;
}

template <class T>
void survey(const Block<const T>& block, Extent filter, BlockSurvey& found) {
  found.has_outlier = has_outlier(block);
  uint64_t* const lit = found.lit;
  const auto [first, size, row_step, step, channels] = block;
  // Each round doubles how far a bit has looked.
  for (int64_t y = 0; y < size.height; ++y) {
    uint64_t bits = lit_pixels(first + y * row_step, size.width, channels);
    for (int64_t seen = 1; seen < filter.width; seen *= 2) bits |= bits >> std::min(seen, filter.width - seen);
    lit[y] = bits;
  }
  for (int64_t seen = 1; seen < filter.height; seen *= 2) {
    const int64_t further = std::min(seen, filter.height - seen);
    for (int64_t y = 0; y + further < size.height; ++y) lit[y] |= lit[y + further];
  }
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

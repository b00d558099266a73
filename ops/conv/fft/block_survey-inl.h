// A transform spreads each pixel's rounding error over its whole block. This finds where that would be noticed.
#if defined(PLAIT_OPS_BLOCK_SURVEY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_BLOCK_SURVEY_INL_H
#undef PLAIT_OPS_BLOCK_SURVEY_INL_H
#else
#define PLAIT_OPS_BLOCK_SURVEY_INL_H
#endif

#include <bit>
#include <limits>

#include "plait/ops/conv/fft/block_transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

struct BlockSurvey {
  /// For each row of the maps, a bit for each position whose filter sees more than zeros. The others must come out as
  /// exactly the bias, since a ReLU's gradient tells 0 from the least number above it.
  uint32_t lit[Fourier<float>::kLargest];
  /// A bit for each row of the maps in which some filter sees only pixels that the block's largest would drown.
  uint64_t drowned_rows;
};

constexpr uint64_t kAllRows = ~uint64_t{0};

/// The largest absolute value, or NaN if there is one. As integers, the bits of both are in that order.
template <class T>
T largest_size(const Block<const T>& block) {
  const hn::RebindToSigned<Tag<T>> d;
  auto largest = hn::Zero(d);
  for (int64_t y = 0; y < block.size.height; ++y) {
    for_each_vector<T>(block.size.width * block.channels, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      largest = hn::Max(largest, hn::BitCast(d, hn::Abs(lanes.load(block.first + y * block.row_step + i))));
    });
  }
  return std::bit_cast<T>(hn::GetLane(hn::MaxOfLanes(d, largest)));
}

/// A bit for each pixel of a row that is not zero, and 32 places higher, for each that is over `faint` in some channel.
template <class T>
HWY_INLINE uint64_t lit_and_bright(const T* row, int64_t width, int64_t channels, T faint) {
  const Tag<T> d;
  const auto above = [d](Vec<T> sizes, T level) PLAIT_INLINE_LAMBDA {
    uint8_t bytes[8];
    const size_t stored = hn::StoreMaskBits(d, hn::Gt(sizes, splat(level)), bytes);
    return (stored > 1 ? uint64_t{bytes[1]} << 8 : 0) | bytes[0];
  };
  uint64_t bits = 0;
  if (channels == 1) {
    for_each_vector<T>(width, [&](int64_t x, auto lanes) PLAIT_INLINE_LAMBDA {
      const Vec<T> sizes = hn::Abs(lanes.load(row + x));
      bits |= (above(sizes, 0) | above(sizes, faint) << 32) << x;
    });
    return bits;
  }
  for (int64_t x = 0; x < width; ++x) {
    Vec<T> sizes = hn::Zero(d);
    for_each_vector<T>(channels, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      sizes = hn::Max(sizes, hn::Abs(lanes.load(row + x * channels + i)));
    });
    bits |= (uint64_t{above(sizes, 0) != 0} | uint64_t{above(sizes, faint) != 0} << 32) << x;
  }
  return bits;
}

template <class T>
void survey(const Block<const T>& block, Extent filter, BlockSurvey& found) {
  constexpr T kWidestRange = 1024;
  // A transform adds up the whole block, and so would overflow sooner than a filter.
  constexpr T kLargestSafe = std::numeric_limits<T>::max() / (1 << 30);
  const T largest = largest_size(block);
  found.drowned_rows = largest < kLargestSafe ? 0 : kAllRows;
  if (found.drowned_rows != 0) return;

  uint64_t seen[Fourier<T>::kLargest];
  const auto [first, size, row_step, step, channels] = block;
  // Each round doubles how far a bit has looked.
  for (int64_t y = 0; y < size.height; ++y) {
    uint64_t bits = lit_and_bright(first + y * row_step, size.width, channels, largest / kWidestRange);
    for (int64_t reach = 1; reach < filter.width; reach *= 2) bits |= bits >> std::min(reach, filter.width - reach);
    seen[y] = bits;
  }
  for (int64_t reach = 1; reach < filter.height; reach *= 2) {
    const int64_t further = std::min(reach, filter.height - reach);
    for (int64_t y = 0; y + further < size.height; ++y) seen[y] |= seen[y + further];
  }
  const uint64_t positions = (uint64_t{2} << (size.width - filter.width)) - 1;
  for (int64_t y = 0; y + filter.height <= size.height; ++y) {
    found.lit[y] = static_cast<uint32_t>(seen[y]);
    found.drowned_rows |= uint64_t{(seen[y] & ~(seen[y] >> 32) & positions) != 0} << y;
  }
}

/// Whether one of a vector of filters has weights of only one sign, as a blur has. Its sums do not cancel, so a direct
/// convolution gets even the least of them right, and a root or a logarithm may count on that.
template <class T>
bool has_one_signed_filter(const T* filters, int64_t taps, int64_t stride, int64_t count) {
  const Partial<T> lanes(count);
  const Vec<T> zero = splat<T>(0);
  Vec<T> least = zero;
  Vec<T> most = zero;
  for (int64_t tap = 0; tap < taps; ++tap) {
    least = hn::Min(least, lanes.load(filters + tap * stride));
    most = hn::Max(most, lanes.load(filters + tap * stride));
  }
  return !hn::AllFalse(Tag<T>(), hn::Xor(hn::Lt(least, zero), hn::Gt(most, zero)));
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

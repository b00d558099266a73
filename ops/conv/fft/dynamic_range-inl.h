// An FFT spreads the rounding error of each input over its whole block, so every output gets an error of about epsilon
// times the block's root mean square (RMS). This file measures operands, to find the outputs that would suffer from it.
#if defined(PLAIT_OPS_CONV_FFT_DYNAMIC_RANGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_FFT_DYNAMIC_RANGE_INL_H
#undef PLAIT_OPS_CONV_FFT_DYNAMIC_RANGE_INL_H
#else
#define PLAIT_OPS_CONV_FFT_DYNAMIC_RANGE_INL_H
#endif

#include <cmath>

#include "plait/ops/conv/fft/block-inl.h"
#include "plait/ops/conv/fft/fft.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// A window is faint if its largest input is this many times smaller than the RMS of its block.
constexpr int kFaintRatio = 128;
/// An output that is checked may be this many times smaller than is typical of its block and filter.
constexpr int kMaxOutputRatio = 64;
/// The limit is stricter for a filter whose weights have one sign, such as a blur. Its sums do not cancel, so a root or
/// a logarithm may rely on the digits of even the smallest of them.
constexpr int kMaxBlurOutputRatio = 8;
/// A number is tiny if it is not zero, but this many times smaller than the RMS of its block or filter.
constexpr int kTinyRatio = 256;
/// Numbers have a wide dynamic range if more than one in this many of the nonzero ones is tiny.
constexpr int kNumbersPerTiny = 8;

/// Counts the tiny numbers among the nonzero ones, in each lane.
template <class T>
class TinyCount {
 public:
  HWY_INLINE explicit TinyCount(Vec<T> rms) : limit_(hn::Mul(rms, splat(T{1} / kTinyRatio))), excess_(splat<T>(0)) {}

  HWY_INLINE void add(Vec<T> numbers) {
    const Vec<T> sizes = hn::Abs(numbers);
    const Vec<T> votes = hn::IfThenElse(hn::Lt(sizes, limit_), splat<T>(kNumbersPerTiny - 1), splat<T>(-1));
    excess_ = hn::Add(excess_, hn::IfThenElseZero(hn::Gt(sizes, splat<T>(0)), votes));
  }

  /// This is positive where the dynamic range is wide.
  HWY_INLINE Vec<T> excess() const { return excess_; }

 private:
  Vec<T> limit_;
  Vec<T> excess_;
};

/// What is known about a vector of filters, one in each lane.
template <class T>
struct FilterRange {
  /// An output that is checked must be at least this large, relative to the RMS of its block.
  T min_outputs[kLanes<T>];
  /// Whether any large input in a window can be trusted to meet a weight that makes the output large too.
  bool ordinary;
};

/// Measures filters whose `taps` weights lie `stride` apart.
template <class T>
void measure_filters(const T* filters, int64_t taps, int64_t stride, Partial<T> lanes, FilterRange<T>& range) {
  // With a norm outside these limits, products of spectra might overflow or underflow.
  constexpr T kMaxNorm = 0x1p30;
  constexpr T kMinNorm = 0x1p-30;
  // A weight this far below the RMS is no accident: it is meant to hide an input.
  constexpr T kMaskedWeight = 0x1p-20;
  const Vec<T> zero = splat<T>(0);
  Energy<T> energy;
  Vec<T> lowest = zero;
  Vec<T> highest = zero;
  Vec<T> smallest = splat(kMaxNorm);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Vec<T> weights = lanes.load(filters + tap * stride);
    energy.add(weights);
    lowest = hn::Min(lowest, weights);
    highest = hn::Max(highest, weights);
    smallest = hn::Min(smallest, hn::Abs(weights));
  }
  const Vec<T> norms = hn::Sqrt(energy.total());
  const Vec<T> rms = hn::Mul(norms, splat(1 / std::sqrt(static_cast<T>(taps))));
  TinyCount<T> tiny(rms);
  for (int64_t tap = 0; tap < taps; ++tap) tiny.add(lanes.load(filters + tap * stride));

  const auto both_signs = hn::And(hn::Lt(lowest, zero), hn::Gt(highest, zero));
  const auto in_range = hn::And(hn::Gt(norms, splat(kMinNorm)), hn::Lt(norms, splat(kMaxNorm)));
  const auto even = hn::And(hn::Le(tiny.excess(), zero), hn::Gt(smallest, hn::Mul(rms, splat(kMaskedWeight))));
  range.ordinary = hn::AllTrue(Tag<T>(), hn::Or(hn::Eq(norms, zero), hn::And(both_signs, hn::And(in_range, even))));
  const Vec<T> ratios = hn::IfThenElse(both_signs, splat<T>(kMaxOutputRatio), splat<T>(kMaxBlurOutputRatio));
  Whole<T>().store(hn::Div(norms, ratios), range.min_outputs);
}

/// What is known about a block of inputs. Each mask has a word for each row of outputs, and a bit for each position.
template <class T>
struct BlockRange {
  /// The outputs whose window holds more than zeros. The others must be exactly the bias, because a ReLU's gradient
  /// tells zero from the smallest number above it.
  uint32_t nonzero[Fft<T>::kMaxSize];
  /// The outputs whose window is nonzero but faint.
  uint32_t faint[Fft<T>::kMaxSize];
  T rms;
  /// Whether the block is finite and its dynamic range is narrow.
  bool ordinary;
};

/// The low word has a bit for each pixel that is not zero, and the high word one for each that exceeds `limit` in some
/// channel.
template <class T>
HWY_INLINE uint64_t pixel_masks(const T* row, int64_t width, int64_t channels, T limit) {
  const auto above = [](Vec<T> sizes, T level)
                         PLAIT_INLINE_LAMBDA { return uint64_t{lane_bits<T>(hn::Gt(sizes, splat(level)))}; };
  uint64_t bits = 0;
  if (channels == 1) {
    for_each_vector<T>(width, [&](int64_t x, auto lanes) PLAIT_INLINE_LAMBDA {
      const Vec<T> sizes = hn::Abs(lanes.load(row + x));
      bits |= (above(sizes, 0) | above(sizes, limit) << 32) << x;
    });
    return bits;
  }
  for (int64_t x = 0; x < width; ++x) {
    Vec<T> sizes = splat<T>(0);
    for_each_vector<T>(channels, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      sizes = hn::Max(sizes, hn::Abs(lanes.load(row + x * channels + i)));
    });
    bits |= (uint64_t{above(sizes, 0) != 0} | uint64_t{above(sizes, limit) != 0} << 32) << x;
  }
  return bits;
}

/// Measures a block with all its channels. An output's window extends down and right from it, or up and left if the
/// convolution is `transposed`.
template <class T>
void measure_block(const Block<const T>& block, Extent filter, bool transposed, BlockRange<T>& range) {
  const Extent size = block.size;
  const int64_t length = size.width * block.channels;
  range.rms = std::sqrt(sum_of_lanes<T>(energy_of(block).total()) / static_cast<T>(size.height * length));
  if (!std::isfinite(range.rms)) {
    range.ordinary = false;
    std::fill_n(range.nonzero, Fft<T>::kMaxSize, ~uint32_t{0});
    return;
  }

  const int64_t padding = transposed ? filter.height - 1 : 0;
  const int64_t rows = size.height + 2 * padding;
  const Tag<uint64_t> words;
  uint64_t masks[3 * Fft<T>::kMaxSize];
  for (int64_t y = 0; y < rows + kLanes<uint64_t>; y += kLanes<uint64_t>) hn::StoreU(hn::Zero(words), words, masks + y);
  TinyCount<T> tiny(splat(range.rms));
  for (int64_t y = 0; y < size.height; ++y) {
    for_each_vector<T>(length,
                       [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA { tiny.add(lanes.load(block.row(y) + i)); });
    masks[padding + y] = pixel_masks(block.row(y), size.width, block.channels, range.rms / kFaintRatio);
  }
  range.ordinary = sum_of_lanes<T>(tiny.excess()) <= 0;

  // The pixels' masks are dilated by the filter, down and along the rows. Each round doubles the distance.
  for (int64_t done = 1; done < std::max(filter.height, filter.width); done *= 2) {
    const int64_t down = std::clamp<int64_t>(filter.height - done, 0, done);
    const auto across = static_cast<int>(std::clamp<int64_t>(filter.width - done, 0, done));
    for (int64_t y = 0; y + down < rows; y += kLanes<uint64_t>) {
      const auto bits = hn::Or(hn::LoadU(words, masks + y), hn::LoadU(words, masks + y + down));
      const auto moved = transposed ? hn::ShiftLeftSame(bits, across) : hn::ShiftRightSame(bits, across);
      hn::StoreU(hn::Or(bits, moved), words, masks + y);
    }
  }
  const uint64_t positions = (uint64_t{1} << (size.width + (transposed ? filter.width - 1 : 1 - filter.width))) - 1;
  for (int64_t y = 0; y + filter.height <= rows; ++y) {
    range.nonzero[y] = static_cast<uint32_t>(masks[y]);
    range.faint[y] = static_cast<uint32_t>(masks[y] & ~(masks[y] >> 32) & positions);
  }
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Winograd spreads the rounding error of each pixel over its whole block, whereas the error of a direct sum follows
// only its own terms. This file finds the outputs that have no term large enough to justify their error.
#if defined(PLAIT_OPS_CONV_WINOGRAD_GUARD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_WINOGRAD_GUARD_INL_H
#undef PLAIT_OPS_CONV_WINOGRAD_GUARD_INL_H
#else
#define PLAIT_OPS_CONV_WINOGRAD_GUARD_INL_H
#endif

#include <limits>
#include <vector>

#include "plait/ops/conv/winograd/transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE::winograd {

/// An input is loud unless it is this many times smaller than the root mean square of its block.
constexpr int kLoudRatio = 16;
/// A weight is tiny if it is this many times smaller than the mean magnitude in a sample of its filter.
constexpr int kTinyWeightRatio = 256;
/// An output is trusted if it has this many terms whose input is loud and whose weight is not tiny.
constexpr int kMinLargeTerms = 3;

/// Prepares to measure filters while they are transformed, so that they are read only once.
template <class T>
void start_measuring(const Weights<T>& weights, int64_t cells, WeightSizes<T>& sizes) {
  // The transforms of weights below this might underflow.
  constexpr T kMinWeight = std::numeric_limits<T>::min() * 0x1p16;
  const int64_t samples = std::min<int64_t>(64, weights.inputs * cells);
  const Partial<T> lanes(weights.lanes);
  Vec<T> total = splat<T>(0);
  for (int64_t i = 0, cell = 0; i < samples; ++i, cell = cell + 1 < cells ? cell + 1 : 0) {
    const auto input = static_cast<uint32_t>(i * weights.inputs) / static_cast<uint32_t>(samples);
    total =
        hn::Add(total, hn::Abs(lanes.load(weights.first + input * weights.input_stride + cell * weights.cell_stride)));
  }
  Whole<T>().store(hn::MulAdd(total, splat(1 / static_cast<T>(samples * kTinyWeightRatio)), splat(kMinWeight)),
                   sizes.limit);
  Whole<T>().store(splat<T>(0), sizes.tiny);
  Whole<T>().store(splat<T>(0), sizes.total);
  Whole<T>().store(splat<T>(0), sizes.largest);
}

/// The most tiny weights in any of the measured filters. All of a filter's `taps` count if the sample has missed its
/// large weights, if one weight outweighs the others together, or if products might overflow.
template <class T>
int64_t count_tiny_weights(const WeightSizes<T>& sizes, int64_t taps) {
  constexpr T kMaxTotal = 0x1p50;
  constexpr T kMaxSamplingError = 4;
  int64_t most = 0;
  for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
    const T expected = sizes.limit[lane] * kTinyWeightRatio * static_cast<T>(taps);
    const T total = sizes.total[lane];
    const bool is_measured =
        total <= kMaxSamplingError * expected && 2 * sizes.largest[lane] <= total && total < kMaxTotal;
    if (total != 0) most = std::max(most, is_measured ? static_cast<int64_t>(sizes.tiny[lane]) : taps);
  }
  return most;
}

/// How many of a window's loud inputs may give small terms. Each tiny weight can hide one. If more than one weight in
/// eight is tiny, the filter has a wide dynamic range, and as many again are taken to be nearly tiny.
inline int64_t hidden_inputs(int64_t tiny_weights, int64_t taps) {
  return 8 * tiny_weights > taps ? 2 * tiny_weights : tiny_weights;
}

/// Counts the inputs above a level in the windows of a block's outputs.
class WindowCounter {
 public:
  WindowCounter(const Algorithm& algorithm, const Grid& grid) : channels_(grid.channels) {
    const Extent filter = algorithm.filter;
    const auto add_groups = [&](Extent size, std::vector<Group>& groups) {
      for (int64_t top = 0; top < algorithm.outputs.height; top += size.height) {
        for (int64_t left = 0; left < algorithm.outputs.width; left += size.width) {
          Group& group = groups.emplace_back();
          for (int64_t i = 0; i < size.area(); ++i)
            group.outputs |= uint64_t{1} << bit_of(top + i / size.width, left + i % size.width);
          for (int64_t y = top + size.height - 1; y < top + filter.height; ++y) {
            for (int64_t x = left + size.width - 1; x < left + filter.width; ++x)
              group.pixels.push_back({y * grid.row_stride + x * grid.column_stride, uint64_t{1} << bit_of(y, x)});
          }
        }
      }
    };
    add_groups({(filter.height + 1) / 2, (filter.width + 1) / 2}, neighbours_);
    add_groups(1, windows_);
  }

  /// Returns those of the `outputs` whose windows have at most `allowed` inputs that exceed `level` or are NaN.
  template <class T>
  HWY_INLINE uint64_t with_few_above(const T* array, Place place, uint64_t outputs, T level, int64_t allowed) const {
    const auto has_more = [&](const Group& group) PLAIT_INLINE_LAMBDA {
      int64_t count = 0;
      for (int64_t channel = 0; channel < channels_; channel += kLanes<T>) {
        const Partial<T> lanes(std::min(kLanes<T>, channels_ - channel));
        for (const Place& pixel : group.pixels) {
          if ((pixel.inside & place.inside) == 0) continue;
          const Vec<T> sizes = hn::Abs(lanes.load(array + (place.offset + pixel.offset + channel)));
          count += kLanes<T> - static_cast<int64_t>(hn::CountTrue(Tag<T>(), hn::Le(sizes, splat(level))));
        }
        if (count > allowed) return true;
      }
      return false;
    };
    for (const std::vector<Group>* groups : {&neighbours_, &windows_}) {
      for (const Group& group : *groups) {
        if ((group.outputs & outputs) != 0 && has_more(group)) outputs &= ~group.outputs;
      }
      if (outputs == 0) break;
    }
    return outputs;
  }

 private:
  /// Some outputs, and the pixels that all of them read.
  struct Group {
    uint64_t outputs = 0;
    std::vector<Place> pixels;
  };

  int64_t channels_;
  std::vector<Group> neighbours_;  // The pixels that a few outputs share usually settle the matter for all of them.
  std::vector<Group> windows_;
};

}  // namespace plait::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif

// Blocks of images, maps or filters to their spectra and back.
#if defined(PLAIT_OPS_BLOCK_TRANSFORM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_BLOCK_TRANSFORM_INL_H
#undef PLAIT_OPS_BLOCK_TRANSFORM_INL_H
#else
#define PLAIT_OPS_BLOCK_TRANSFORM_INL_H
#endif

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/ops/common/window.h"
#include "plait/ops/conv/fft/fourier.h"
#include "plait/ops/conv/fft/spectrum-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// A rectangle of an array's positions, with some channels side by side at each.
template <class T>
struct Block {
  T* first;
  Extent size;
  int64_t row_step;
  int64_t step;
  int64_t channels;
};

/// Transforms blocks that lie at the top left of a frame, which goes `reach` positions each way from its centre. The
/// rest of the frame counts as zero.
///
/// A block with a vector of channels goes in two steps, so that its spectrum can be used one φ at a time, while that
/// is in the first-level cache. In between lies its *half*, which is transformed across but not down.
template <class T>
class BlockTransform {
 public:
  BlockTransform(Extent size, Extent reach)
      : size_(size),
        reach_(reach),
        frame_(2 * reach.height + 1, 2 * reach.width + 1),
        half_row_((size.width + 1) * kLanes<T>),  // Odd, so that the rows do not compete for one place in the cache.
        down_(size.height),
        across_(size.width) {}

  int64_t half_size() const { return frame_.height * half_row_; }

  void to_half(const Block<const T>& block, T* half) const {
    alignas(kCacheLine) T row[kLongestLine];
    const Partial<T> lanes(block.channels);
    std::fill(row + block.size.width * kLanes<T>, row + frame_.width * kLanes<T>, T{0});
    for (int64_t y = 0; y < block.size.height; ++y) {
      const T* from = block.first + y * block.row_step;
      for (int64_t x = 0, width = block.size.width, step = block.step; x < width; ++x)
        Whole<T>().store(lanes.load(from + x * step), row + x * kLanes<T>);
      across_.forward({row, kLanes<T>, 0, reach_.width, half + y * half_row_, 0, 1});
    }
    std::fill(half + block.size.height * half_row_, half + half_size(), T{0});
  }

  /// Finds the quads of one φ, times `factor`.
  void half_to_quads(T* half, int64_t phi, T factor, bool conjugate, T* quads, int64_t quad_step) const {
    alignas(kCacheLine) T lines[2 * kLongestLine];
    down_.forward(lines_down(half, phi, lines));
    make_quads(lines, size_.height, factor, conjugate ? -factor : factor, quads, quad_step);
  }

  /// Takes the two lines that a QuadProduct gives for one φ.
  void lines_to_half(T* lines, int64_t phi, T* half) const { down_.backward(lines_down(half, phi, lines)); }

  /// Writes `finish_row(y)(x, vector, old)` at each of the block's positions, where `old` points to what is there.
  template <class FinishRow>
  HWY_INLINE void from_half(T* half, const Block<T>& block, const FinishRow& finish_row) const {
    alignas(kCacheLine) T row[kLongestLine];
    const Partial<T> lanes(block.channels);
    const auto [first, size, row_step, step, channels] = block;
    for (int64_t y = 0; y < size.height; ++y) {
      across_.backward({row, kLanes<T>, 0, reach_.width, half + y * half_row_, 0, 1});
      auto finish = finish_row(y);
      T* to = first + y * row_step;
      for (int64_t x = 0; x < size.width; ++x, to += step)
        lanes.store(finish(x, Whole<T>().load(row + x * kLanes<T>), to), to);
    }
  }

  /// From one side of a quad to the other, in what `to_spectrum` writes.
  int64_t spectrum_row(int64_t channels) const { return round_up(channels * size_.height, kLanes<T>); }
  int64_t spectrum_size(int64_t channels) const { return size_.width * spectrum_row(channels); }
  int64_t work_size(int64_t channels) const { return 2 * buffer_size(channels); }

  /// Transforms a block with all its channels, into quads of scalars: [φ, side, channel, θ]. Whole rows lie in
  /// the lanes, so that it wastes none on few channels.
  void to_spectrum(const Block<const T>& block, T* work, T* spectrum) const {
    T* const other = work + buffer_size(block.channels);
    const int64_t row = round_up(frame_.width * block.channels, kLanes<T>);
    const int64_t filled = block.size.width * block.channels;
    for (int64_t y = 0; y < frame_.height; ++y) {
      int64_t i = 0;
      for (; y < block.size.height && i < filled; i += kLanes<T>) {
        const Partial<T> lanes(std::min(filled - i, kLanes<T>));
        Whole<T>().store(lanes.load(block.first + y * block.row_step + i), work + y * row + i);
      }
      for (; i < row; i += kLanes<T>) Whole<T>().store(splat<T>(0), work + y * row + i);
    }
    const int64_t line = size_.height * kLanes<T>;
    down_.forward({work, row, kLanes<T>, reach_.height, other, line, row / kLanes<T>});
    LoopNest{{row / kLanes<T>, line, line}, {kLanes<T>, 1, size_.height}, {size_.height, kLanes<T>, 1}}.copy(
        dtype_of<T>, other, work);
    const int64_t lines = spectrum_row(block.channels) / kLanes<T>;
    across_.forward(
        {work, block.channels * size_.height, kLanes<T>, reach_.width, other, size_.width * kLanes<T>, lines});
    make_quads_in_lanes(other, lines, size_.width, spectrum);
  }

 private:
  static constexpr int64_t kLongestLine = (Fourier<T>::kLargest + 1) * kLanes<T>;

  Lines<T> lines_down(T* half, int64_t phi, T* lines) const {
    return {half + 2 * phi * kLanes<T>, half_row_, kLanes<T>, reach_.height, lines, size_.height * kLanes<T>, 2};
  }

  int64_t buffer_size(int64_t channels) const {
    return (size_.height + 1) * round_up((size_.width + 1) * channels, kLanes<T>) + size_.width * kLanes<T>;
  }

  Extent size_;
  Extent reach_;
  Extent frame_;
  int64_t half_row_;
  Fourier<T> down_;
  Fourier<T> across_;
};

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// This file turns blocks of images, maps or filters into their two-dimensional spectra, and back.
#if defined(PLAIT_OPS_CONV_FFT_BLOCK_TRANSFORM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_FFT_BLOCK_TRANSFORM_INL_H
#undef PLAIT_OPS_CONV_FFT_BLOCK_TRANSFORM_INL_H
#else
#define PLAIT_OPS_CONV_FFT_BLOCK_TRANSFORM_INL_H
#endif

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/ops/conv/fft/block-inl.h"
#include "plait/ops/conv/fft/fft.h"
#include "plait/ops/conv/fft/spectral_gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Transforms blocks that lie at the top left of a frame, which extends `reach` positions each way from its centre. The
/// rest of the frame counts as zero.
///
/// A block with a vector of channels is transformed by the row-column method: first all its rows, which gives its *row
/// spectra*, and then the columns of one horizontal frequency φ at a time, while they are in the first-level cache.
template <class T>
class BlockTransform {
 public:
  BlockTransform(Extent size, Extent reach)
      : size_(size),
        reach_(reach),
        frame_(2 * reach.height + 1, 2 * reach.width + 1),
        // An odd number of vectors keeps the rows from competing for one set of the cache.
        row_stride_((size.width + 1) * kLanes<T>),
        down_(size.height),
        across_(size.width) {}

  int64_t row_spectra_size() const { return frame_.height * row_stride_; }

  /// Returns the energy of each channel, which costs almost nothing on the way.
  Energy<T> transform_rows(const Block<const T>& block, T* row_spectra) const {
    alignas(kCacheLine) T row[kMaxLine];
    const Partial<T> lanes(block.channels);
    std::fill(row + block.size.width * kLanes<T>, row + frame_.width * kLanes<T>, T{0});
    Energy<T> energy;
    for (int64_t y = 0; y < block.size.height; ++y) {
      Energy<T> of_row;
      const T* from = block.row(y);
      for (int64_t x = 0, width = block.size.width, stride = block.stride; x < width; ++x) {
        const Vec<T> channels = lanes.load(from + x * stride);
        of_row.add(channels);
        Whole<T>().store(channels, row + x * kLanes<T>);
      }
      energy.add(of_row);
      across_.forward({row, kLanes<T>, 0, reach_.width, row_spectra + y * row_stride_, 0, 1});
    }
    std::fill(row_spectra + block.size.height * row_stride_, row_spectra + row_spectra_size(), T{0});
    return energy;
  }

  /// Transforms the two columns of one φ into two lines.
  void transform_columns(T* row_spectra, int64_t phi, T* lines) const {
    down_.forward(lines_down(row_spectra, phi, lines));
  }

  /// Transforms back the two columns that a SpectralGemm gives for one φ.
  void invert_columns(T* lines, int64_t phi, T* row_spectra) const {
    down_.inverse(lines_down(row_spectra, phi, lines));
  }

  /// Transforms the rows back, and writes `finish_row(y)(x, vector, old)` at each of the block's positions, where `old`
  /// points to what is there.
  template <class FinishRow>
  HWY_INLINE void invert_rows(T* row_spectra, const Block<T>& block, const FinishRow& finish_row) const {
    alignas(kCacheLine) T row[kMaxLine];
    const Partial<T> lanes(block.channels);
    const auto [first, size, row_stride, stride, channels] = block;
    for (int64_t y = 0; y < size.height; ++y) {
      across_.inverse({row, kLanes<T>, 0, reach_.width, row_spectra + y * row_stride_, 0, 1});
      auto finish = finish_row(y);
      T* to = first + y * row_stride;
      for (int64_t x = 0; x < size.width; ++x, to += stride)
        lanes.store(finish(x, Whole<T>().load(row + x * kLanes<T>), to), to);
    }
  }

  /// The distance between the two bins of a pair, in what `to_spectrum` writes.
  int64_t spectrum_row(int64_t channels) const { return round_up(channels * size_.height, kLanes<T>); }
  int64_t spectrum_size(int64_t channels) const { return size_.width * spectrum_row(channels); }
  int64_t work_size(int64_t channels) const { return 2 * buffer_size(channels); }

  /// Transforms a block with all its channels, into bin pairs of scalars: [φ, bin of the pair, channel, θ]. Whole rows
  /// lie in the lanes, so that it wastes none on few channels.
  void to_spectrum(const Block<const T>& block, T* work, T* spectrum) const {
    T* const other = work + buffer_size(block.channels);
    const int64_t row = round_up(frame_.width * block.channels, kLanes<T>);
    const int64_t filled = block.size.width * block.channels;
    for (int64_t y = 0; y < frame_.height; ++y) {
      int64_t i = 0;
      for (; y < block.size.height && i < filled; i += kLanes<T>) {
        const Partial<T> lanes(std::min(filled - i, kLanes<T>));
        Whole<T>().store(lanes.load(block.row(y) + i), work + y * row + i);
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
    make_bin_pairs_in_lanes(other, lines, size_.width, spectrum);
  }

 private:
  static constexpr int64_t kMaxLine = (Fft<T>::kMaxSize + 1) * kLanes<T>;

  FftLines<T> lines_down(T* row_spectra, int64_t phi, T* lines) const {
    return {
        row_spectra + 2 * phi * kLanes<T>, row_stride_, kLanes<T>, reach_.height, lines, size_.height * kLanes<T>, 2};
  }

  int64_t buffer_size(int64_t channels) const {
    return (size_.height + 1) * round_up((size_.width + 1) * channels, kLanes<T>) + size_.width * kLanes<T>;
  }

  Extent size_;
  Extent reach_;
  Extent frame_;
  int64_t row_stride_;
  Fft<T> down_;
  Fft<T> across_;
};

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

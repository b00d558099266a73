// This file holds what the FFT kernels of a convolution and of its two gradients share.
#if defined(PLAIT_OPS_CONV_FFT_BLOCKED_CONV_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_FFT_BLOCKED_CONV_INL_H
#undef PLAIT_OPS_CONV_FFT_BLOCKED_CONV_INL_H
#else
#define PLAIT_OPS_CONV_FFT_BLOCKED_CONV_INL_H
#endif

#include <bit>

#include "plait/ops/conv/fft/block_transform-inl.h"
#include "plait/ops/conv/fft/dynamic_range-inl.h"
#include "plait/ops/conv/fft/fft_plan.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// A convolution whose images are cut into overlapping blocks. At each frequency its result is a matrix product. The
/// kernel's first input is the left operand, and is multiplied as scalars. The second is multiplied as vectors, whose
/// lanes are channels of the result.
template <class T>
class BlockedConv {
 public:
  int64_t scratch_bytes() const { return scratch_bytes_; }

 protected:
  /// Consecutive blocks that share each load of the filters' spectra.
  struct Run {
    int64_t first;  ///< Blocks are counted through all images of the tile.
    int64_t slot;   ///< The first block's place among those whose spectra are in the scratch memory.
    int64_t count;
    int64_t channel;  ///< The channel in the first lane.
  };

  /// The first `reserved_bytes` of the scratch memory are left to the caller.
  BlockedConv(ConvResult result, const ConvSizes& sizes, const FftPlan& plan, int64_t reserved_bytes)
      : sizes_(sizes),
        plan_(plan),
        maps_(plan.transform, {plan.block.height / 2, plan.block.width / 2}),
        filters_(plan.transform, {sizes.filter.height / 2, sizes.filter.width / 2}),
        images_(plan.transform,
                {plan.block.height / 2 + sizes.filter.height / 2, plan.block.width / 2 + sizes.filter.width / 2}),
        transposed_(result == ConvResult::images),
        scalar_channels_(transposed_ ? sizes.outputs : sizes.inputs),
        vector_channels_(transposed_ ? sizes.inputs : sizes.outputs),
        spectrum_size_(images_.spectrum_size(scalar_channels_)),
        column_pair_size_(2 * plan.transform.height * kLanes<T>),
        phis_(plan.transform.width / 2),
        scratch_bytes_(round_up(reserved_bytes, kCacheLine)),
        spectra_(reserve(plan.blocks_at_once * spectrum_size_)),
        columns_(reserve(plan.run * column_pair_size_)),
        row_spectra_(reserve(std::max(plan.run * images_.row_spectra_size(), images_.work_size(scalar_channels_)))) {}

  /// Sets scratch memory aside for `count` things, and returns its offset.
  template <class Thing = T>
  int64_t reserve(int64_t count) {
    const int64_t bytes = round_up(count * static_cast<int64_t>(sizeof(Thing)), kCacheLine);
    return std::exchange(scratch_bytes_, scratch_bytes_ + bytes);
  }

  template <class Thing = T>
  static Thing* scratch(const Call& call, int64_t offset) {
    return reinterpret_cast<Thing*>(call.scratch + offset);
  }

  int64_t vectors() const { return ceil_div(vector_channels_, kLanes<T>); }
  int64_t lanes_from(int64_t channel) const { return std::min(kLanes<T>, vector_channels_ - channel); }
  /// The factor that makes the inverse transform undo the forward one.
  T normalization() const { return T{2} / static_cast<T>(plan_.transform.area()); }

  // The kept memory starts with the spectra of the filters, or of their gradient, as [vector, φ, scalar channel].
  int64_t filter_spectra_size() const { return vectors() * phis_ * scalar_channels_ * column_pair_size_; }
  T* filter_spectra(const Call& call, int64_t channel, int64_t phi) const {
    return reinterpret_cast<T*>(call.kept) + (channel / kLanes<T> * phis_ + phi) * scalar_channels_ * column_pair_size_;
  }

  Extent corner_of(int64_t index) const {
    return {index % plan_.blocks.area() / plan_.blocks.width * plan_.block.height,
            index % plan_.blocks.width * plan_.block.width};
  }

  /// A block of `array`, which holds either the images or the maps. They have that `size` and that many `channels`.
  template <class Element>
  Block<Element> block_of(Element* array, Extent size, int64_t channels, int64_t index) const {
    const Extent corner = corner_of(index);
    const int64_t image = index / plan_.blocks.area();
    return {array + (image * size.area() + corner.height * size.width + corner.width) * channels,
            {std::min(plan_.block.height + size.height - sizes_.map.height, size.height - corner.height),
             std::min(plan_.block.width + size.width - sizes_.map.width, size.width - corner.width)},
            size.width * channels,
            channels,
            channels};
  }

  Block<const T> scalar_block(const Call& call, int64_t index) const {
    return block_of(call.in<T>(0), transposed_ ? sizes_.map : sizes_.image, scalar_channels_, index);
  }

  template <class Element>
  Block<Element> vector_block(Element* array, Extent size, int64_t index, int64_t channel) const {
    Block<Element> block = block_of(array + channel, size, vector_channels_, index);
    block.channels = lanes_from(channel);
    return block;
  }

  /// Transforms the first input's blocks, a few at a time, and calls `measure(block, slot)` for each. Then it calls
  /// `multiply(run)` for those blocks with each vector of this part's channels.
  template <class Measure, class Multiply>
  HWY_INLINE void for_each_run(const Call& call, const Measure& measure, const Multiply& multiply) const {
    const auto [begin, end] = call.share(vector_channels_, kLanes<T>);
    const int64_t blocks = begin < end ? sizes_.count.at(call.rows) * plan_.blocks.area() : 0;
    for (int64_t first = 0; first < blocks; first += plan_.blocks_at_once) {
      const int64_t count = std::min(plan_.blocks_at_once, blocks - first);
      for (int64_t slot = 0; slot < count; ++slot) {
        const Block<const T> block = scalar_block(call, first + slot);
        measure(block, slot);
        (transposed_ ? maps_ : images_)
            .to_spectrum(block, scratch(call, row_spectra_), scratch(call, spectra_) + slot * spectrum_size_);
      }
      for (int64_t channel = begin; channel < end; channel += kLanes<T>) {
        for (int64_t slot = 0; slot < count; slot += plan_.run)
          multiply(Run{first + slot, slot, std::min(plan_.run, count - slot), channel});
      }
    }
  }

  /// The product of a run's spectra and the filters', with a row for each block.
  SpectralGemm<T> gemm_at(const Call& call, const Run& run, int64_t phi) const {
    const int64_t row = images_.spectrum_row(scalar_channels_);
    return {.size = plan_.transform.height,
            .k = scalar_channels_,
            .a = scratch(call, spectra_) + run.slot * spectrum_size_ + 2 * phi * row,
            .a_pair_stride = row,
            .a_row_stride = spectrum_size_,
            .a_column_stride = plan_.transform.height,
            .b = filter_spectra(call, run.channel, phi),
            .c = scratch(call, columns_)};
  }

  ConvSizes sizes_;
  FftPlan plan_;
  BlockTransform<T> maps_;
  BlockTransform<T> filters_;
  BlockTransform<T> images_;
  bool transposed_;  // Whether the result is the images.
  int64_t scalar_channels_;
  int64_t vector_channels_;
  int64_t spectrum_size_;     // The elements in the spectrum of one block of the first input.
  int64_t column_pair_size_;  // The elements that one vector of channels has at one φ.
  int64_t phis_;              // The number of horizontal frequencies.
  int64_t scratch_bytes_;

  // These are offsets in the scratch memory.
  int64_t spectra_;
  int64_t columns_;
  int64_t row_spectra_;
};

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

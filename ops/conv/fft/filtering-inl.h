// This file applies filters by FFT: to images for a convolution, or to maps for its transpose.
#if defined(PLAIT_OPS_CONV_FFT_FILTERING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_FFT_FILTERING_INL_H
#undef PLAIT_OPS_CONV_FFT_FILTERING_INL_H
#else
#define PLAIT_OPS_CONV_FFT_FILTERING_INL_H
#endif

#include "plait/ops/conv/fft/blocked_conv-inl.h"
#include "plait/ops/conv/fft/fft_conv.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Computes one vector of a convolution's results without an FFT, as a sum of scalars times vectors over three nested
/// loops. Each loop's `from_stride` is for the scalars, and its `to_stride` for the vectors.
template <class T>
Vec<T> sum_directly(const T* scalars, const T* vectors, Partial<T> lanes, StridedLoop outer, StridedLoop middle,
                    StridedLoop inner) {
  Vec<T> total = splat<T>(0);
  for (int64_t i = 0; i < outer.size; ++i) {
    Vec<T> subtotal = splat<T>(0);
    for (int64_t j = 0; j < middle.size; ++j) {
      const T* const a = scalars + i * outer.from_stride + j * middle.from_stride;
      const T* const b = vectors + i * outer.to_stride + j * middle.to_stride;
      const auto add_term = [&](int64_t k, Vec<T> sum) PLAIT_INLINE_LAMBDA {
        return hn::MulAdd(splat(a[k * inner.from_stride]), lanes.load(b + k * inner.to_stride), sum);
      };
      // Two sums take turns, so that each addition need not wait for the one before it.
      Vec<T> even = splat<T>(0);
      Vec<T> odd = inner.size % 2 == 1 ? add_term(0, even) : even;
      for (int64_t k = inner.size % 2; k < inner.size; k += 2) {
        even = add_term(k, even);
        odd = add_term(k + 1, odd);
      }
      subtotal = hn::Add(subtotal, hn::Add(even, odd));
    }
    total = hn::Add(total, subtotal);
  }
  return total;
}

/// Outputs that the FFT's rounding would spoil are summed directly. With ordinary filters and an ordinary block, those
/// are the outputs whose window is faint. Otherwise each output is compared with the error that it may have.
template <class T>
class FftFiltering : public BlockedConv<T> {
  using Base = BlockedConv<T>;
  using Base::sizes_, Base::plan_, Base::maps_, Base::filters_, Base::images_, Base::transposed_, Base::phis_,
      Base::scalar_channels_, Base::vector_channels_, Base::lanes_from, Base::scratch;
  using typename Base::Run;

 public:
  FftFiltering(ConvResult result, const ConvSizes& sizes, const FftPlan& plan, bool has_bias, MapsConsumer consumer)
      : Base(result, sizes, plan, consumer.scratch_bytes),
        has_bias_(has_bias),
        consumer_(std::move(consumer)),
        block_ranges_(this->template reserve<BlockRange<T>>(plan.blocks_at_once)),
        plane_(this->reserve(consumer_.consume ? sizes.map.area() * kLanes<T> : 0)) {}

  int64_t kept_bytes() const {
    return this->filter_spectra_size() * sizeof(T) + this->vectors() * sizeof(FilterRange<T>);
  }

  void operator()(const Call& call) const {
    const auto [begin, end] = call.share(vector_channels_, kLanes<T>);
    for (int64_t channel = begin; channel < end && call.first_tile; channel += kLanes<T>)
      transform_filters(call, channel);
    this->for_each_run(
        call,
        [&](const Block<const T>& block, int64_t slot)
            HWY_ATTR { measure_block(block, sizes_.filter, transposed_, block_range(call, slot)); },
        [&](const Run& run) HWY_ATTR { apply_filters(call, run); });
  }

 private:
  BlockRange<T>& block_range(const Call& call, int64_t slot) const {
    return Base::template scratch<BlockRange<T>>(call, block_ranges_)[slot];
  }

  FilterRange<T>& filter_range(const Call& call, int64_t channel) const {
    return reinterpret_cast<FilterRange<T>*>(call.kept + this->filter_spectra_size() * sizeof(T))[channel / kLanes<T>];
  }

  void transform_filters(const Call& call, int64_t channel) const {
    const T* const filters = call.in<T>(1) + channel;
    measure_filters(filters, sizes_.filter.area() * scalar_channels_, vector_channels_, Partial<T>(lanes_from(channel)),
                    filter_range(call, channel));
    const int64_t cell_stride = vector_channels_ * (transposed_ ? 1 : scalar_channels_);
    const int64_t scalar_stride = vector_channels_ * (transposed_ ? sizes_.filter.area() : 1);
    T* const rows = scratch(call, this->row_spectra_);
    T* const lines = scratch(call, this->columns_);
    const T factor = this->normalization();
    for (int64_t scalar = 0; scalar < scalar_channels_; ++scalar) {
      filters_.transform_rows({filters + scalar * scalar_stride, sizes_.filter, sizes_.filter.width * cell_stride,
                               cell_stride, lanes_from(channel)},
                              rows);
      for (int64_t phi = 0; phi < phis_; ++phi) {
        filters_.transform_columns(rows, phi, lines);
        make_bin_pairs(lines, plan_.transform.height, factor, transposed_ ? -factor : factor,
                       this->filter_spectra(call, channel, phi) + scalar * kBinPairSize<T>,
                       scalar_channels_ * kBinPairSize<T>);
      }
    }
  }

  void apply_filters(const Call& call, const Run& run) const {
    const BlockTransform<T>& transform = transposed_ ? images_ : maps_;
    const auto rows = [&](int64_t i) { return scratch(call, this->row_spectra_) + i * transform.row_spectra_size(); };
    for (int64_t phi = 0; phi < phis_; ++phi) {
      multiply_spectra<SpectralForm::bin_pairs>(this->gemm_at(call, run, phi), run.count);
      for (int64_t i = 0; i < run.count; ++i)
        transform.invert_columns(scratch(call, this->columns_) + i * this->column_pair_size_, phi, rows(i));
    }
    for (int64_t i = 0; i < run.count; ++i) {
      const Run one{run.first + i, run.slot + i, 1, run.channel};
      transposed_ ? write_images(call, one, rows(i)) : write_maps(call, one, rows(i));
    }
  }

  void write_maps(const Call& call, const Run& one, T* rows) const {
    const int64_t blocks = plan_.blocks.area();
    const int64_t count = lanes_from(one.channel);
    const Block<T> block = consumer_.consume
                               ? this->block_of(scratch(call, plane_), sizes_.map, kLanes<T>, one.first % blocks)
                               : this->vector_block(call.out<T>(), sizes_.map, one.first, one.channel);
    const Vec<T> bias = has_bias_ ? Partial<T>(count).load(call.in<T>(2) + one.channel) : splat<T>(0);
    write_block(call, one, rows, block, [bias](int64_t, int64_t, const T*) PLAIT_INLINE_LAMBDA { return bias; });
    if (consumer_.consume && one.first % blocks == blocks - 1)
      consumer_.consume(call, scratch(call, plane_), one.first / blocks, one.channel, count);
  }

  /// A block of the images overlaps those above it and to its left, and adds to what they have written.
  void write_images(const Call& call, const Run& one, T* rows) const {
    const Extent corner = this->corner_of(one.first);
    const Extent overlap(corner.height > 0 ? sizes_.filter.height - 1 : 0,
                         corner.width > 0 ? sizes_.filter.width - 1 : 0);
    const Partial<T> lanes(lanes_from(one.channel));
    write_block(call, one, rows, this->vector_block(call.out<T>(), sizes_.image, one.first, one.channel),
                [overlap, lanes](int64_t y, int64_t x, const T* old) PLAIT_INLINE_LAMBDA {
                  return y < overlap.height || x < overlap.width ? lanes.load(old) : splat<T>(0);
                });
  }

  /// Finishes the inverse transform of one block, and writes each result plus `start(y, x, address)`.
  template <class Start>
  void write_block(const Call& call, const Run& one, T* rows, const Block<T>& block, const Start& start) const {
    const BlockTransform<T>& transform = transposed_ ? images_ : maps_;
    const BlockRange<T>& inputs = block_range(call, one.slot);
    const FilterRange<T>& filters = filter_range(call, one.channel);
    if (inputs.ordinary && filters.ordinary) {
      transform.invert_rows(rows, block, [&](int64_t y) HWY_ATTR {
        const uint32_t trusted = inputs.nonzero[y] & ~inputs.faint[y];
        return [start, y, trusted](int64_t x, Vec<T> sums, const T* old) PLAIT_INLINE_LAMBDA {
          static constexpr T kBitAsReal[] = {0, 1};
          return hn::MulAdd(sums, splat(kBitAsReal[(trusted >> x) % 2]), start(y, x, old));
        };
      });
      return add_directly(call, one, block, inputs.faint);
    }
    uint32_t rejected[Fft<T>::kMaxSize] = {};
    const Vec<T> limit = hn::Mul(Whole<T>().load(filters.min_outputs), splat(inputs.rms));
    transform.invert_rows(rows, block, [&](int64_t y) HWY_ATTR {
      return [&, y](int64_t x, Vec<T> sums, const T* old) PLAIT_INLINE_LAMBDA {
        const uint32_t nonzero = inputs.nonzero[y] & uint32_t{1} << x;
        const bool trusted = hn::AllTrue(Tag<T>(), hn::And(hn::Ge(hn::Abs(sums), limit), hn::IsFinite(sums)));
        rejected[y] |= trusted ? 0 : nonzero;
        return trusted && nonzero != 0 ? hn::Add(sums, start(y, x, old)) : start(y, x, old);
      };
    });
    add_directly(call, one, block, rejected);
  }

  /// Adds the direct sums to the outputs that `positions` marks, which has a word for each row.
  void add_directly(const Call& call, const Run& one, const Block<T>& block, const uint32_t* positions) const {
    const Partial<T> lanes(lanes_from(one.channel));
    for (int64_t y = 0; y < block.size.height; ++y) {
      for (uint32_t left = positions[y]; left != 0; left &= left - 1) {
        const int64_t x = std::countr_zero(left);
        T* const to = block.row(y) + x * block.stride;
        lanes.store(hn::Add(lanes.load(to), direct_output(call, one, y, x)), to);
      }
    }
  }

  Vec<T> direct_output(const Call& call, const Run& one, int64_t y, int64_t x) const {
    const Block<const T> inputs = this->scalar_block(call, one.first);
    const T* const filters = call.in<T>(1) + one.channel;
    const Partial<T> lanes(lanes_from(one.channel));
    const Extent filter = sizes_.filter;
    const int64_t stride = vector_channels_;
    if (!transposed_) {
      const int64_t length = filter.width * scalar_channels_;
      return sum_directly(inputs.row(y) + x * inputs.stride, filters, lanes, {},
                          {filter.height, inputs.row_stride, length * stride}, {length, 1, stride});
    }
    // The filter's cell (i, j) reads the maps at (y - i, x - j), if that lies in this block.
    const int64_t top = std::max<int64_t>(0, y + 1 - inputs.size.height);
    const int64_t left = std::max<int64_t>(0, x + 1 - inputs.size.width);
    return sum_directly(
        inputs.row(y - top) + (x - left) * inputs.stride, filters + (top * filter.width + left) * stride, lanes,
        {std::min(y + 1, filter.height) - top, -inputs.row_stride, filter.width * stride},
        {std::min(x + 1, filter.width) - left, -inputs.stride, stride}, {scalar_channels_, 1, filter.area() * stride});
  }

  bool has_bias_;
  MapsConsumer consumer_;

  // These are offsets in the scratch memory.
  int64_t block_ranges_;
  int64_t plane_;  // One image's maps, for the consumer.
};

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

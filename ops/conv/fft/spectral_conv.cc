#include "plait/ops/conv/fft/spectral_conv.h"

#include "plait/ops/conv/fft/spectral_plan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/conv/fft/spectral_conv.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/conv/fft/block_survey-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Each of the three results is a product of one operand's spectra as scalars, with all their channels, and the
/// other's as vectors, with some of theirs.
template <class T>
class SpectralRunner {
 public:
  SpectralRunner(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec, const MapsConsumer& consumer)
      : result_(result),
        sizes_(sizes),
        has_bias_(spec.node.input_count() == 3),
        consumer_(consumer),
        plan_(result, sizes, dtype_of<T>, sizes.count.at(spec.rows), core_cache_size()),
        maps_(plan_.transform, {plan_.block.height / 2, plan_.block.width / 2}),
        filters_(plan_.transform, {sizes_.filter.height / 2, sizes_.filter.width / 2}),
        images_(plan_.transform,
                {plan_.block.height / 2 + sizes_.filter.height / 2, plan_.block.width / 2 + sizes_.filter.width / 2}),
        scalars_(finds_images() ? sizes_.outputs : sizes_.inputs),
        in_vectors_(finds_images() ? sizes_.inputs : sizes_.outputs),
        spectrum_(images_.spectrum_size(scalars_)),
        two_lines_(2 * plan_.transform.height * kLanes<T>),
        phis_(plan_.transform.width / 2),
        scratch_size_(round_up(consumer.scratch_bytes, kCacheLine) / kSize) {
    constexpr int64_t kMaxInGroup = 24;
    const int64_t fitting = std::clamp<int64_t>(core_cache_size() / 8 / (spectrum_ * kSize), plan_.run, kMaxInGroup);
    group_ = result == ConvResult::filters ? plan_.run : round_up(fitting / plan_.run * plan_.run, plan_.blocks.area());
    spectra_ = reserve(group_ * spectrum_);
    surveys_ = reserve(group_ * static_cast<int64_t>(sizeof(BlockSurvey)) / kSize);
    plane_ = reserve(consumer.consume ? sizes_.map.area() * kLanes<T> : 0);
    lines_ = reserve(plan_.run * two_lines_);
    halves_ = reserve(std::max(plan_.run * images_.half_size(), images_.work_size(scalars_)));

    for (int64_t tap = 0, row = sizes_.filter.width * sizes_.inputs; tap < sizes_.taps(); ++tap)
      taps_.push_back(static_cast<int32_t>(tap / row * sizes_.image.width * sizes_.inputs + tap % row));
  }

  int64_t scratch_bytes() const { return scratch_size_ * kSize; }
  /// For the filters' spectra: [vector, φ], and then as a QuadProduct reads or writes them. Then each vector's
  /// `goes_direct`.
  int64_t kept_bytes() const { return vectors() * (phis_ * scalars_ * two_lines_ * kSize + 1); }

  void operator()(const Call& call) const {
    const auto [begin, end] = call.share(in_vectors_, kLanes<T>);
    const bool finds_filters = result_ == ConvResult::filters;
    for (int64_t channel = begin; channel < end && call.first_tile && !finds_filters; channel += kLanes<T>)
      transform_filters(call, channel);

    const int64_t blocks = begin < end ? sizes_.count.at(call.rows) * plan_.blocks.area() : 0;
    for (int64_t first = 0; first < blocks; first += group_) {
      const int64_t count = std::min(group_, blocks - first);
      for (int64_t i = 0; i < count; ++i) transform_scalars(call, first + i, i);
      for (int64_t channel = begin; channel < end; channel += kLanes<T>) {
        for (int64_t place = 0; place < count; place += plan_.run) {
          const Run run{first + place, place, std::min(plan_.run, count - place), channel};
          finds_filters ? add_to_filters(call, run) : apply_filters(call, run);
        }
      }
    }

    for (int64_t channel = begin; channel < end && call.last_tile && finds_filters; channel += kLanes<T>)
      write_filters(call, channel);
  }

 private:
  static constexpr int64_t kSize = sizeof(T);

  /// Some blocks that share each load of the filters' spectra.
  struct Run {
    int64_t first;  ///< Counted through all images.
    int64_t place;  ///< In the group.
    int64_t count;
    int64_t channel;  ///< The first of a vector.
  };

  bool finds_images() const { return result_ == ConvResult::images; }
  int64_t vectors() const { return ceil_div(in_vectors_, kLanes<T>); }
  int64_t lanes_from(int64_t channel) const { return std::min(kLanes<T>, in_vectors_ - channel); }
  /// What makes a transform there and back give the same numbers.
  T scale() const { return T{2} / static_cast<T>(plan_.transform.area()); }

  int64_t reserve(int64_t size) { return std::exchange(scratch_size_, scratch_size_ + round_up(size, kCacheLine)); }
  static T* scratch(const Call& call, int64_t place) { return reinterpret_cast<T*>(call.scratch) + place; }
  BlockSurvey& survey_at(const Call& call, int64_t place) const {
    return reinterpret_cast<BlockSurvey*>(scratch(call, surveys_))[place];
  }
  T* filter_spectra(const Call& call, int64_t channel, int64_t phi) const {
    return reinterpret_cast<T*>(call.kept) + (channel / kLanes<T> * phis_ + phi) * scalars_ * two_lines_;
  }

  bool& goes_direct(const Call& call, int64_t channel) const {
    return reinterpret_cast<bool*>(filter_spectra(call, vectors() * kLanes<T>, 0))[channel / kLanes<T>];
  }

  Extent corner_of(int64_t index) const {
    return {index % plan_.blocks.area() / plan_.blocks.width * plan_.block.height,
            index % plan_.blocks.width * plan_.block.width};
  }

  /// A block of `array`, whose images have `channels` channels and the size of the maps or that of the images.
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

  template <class Element>
  Block<Element> vector_block(Element* array, Extent size, int64_t index, int64_t channel) const {
    Block<Element> block = block_of(array + channel, size, in_vectors_, index);
    block.channels = lanes_from(channel);
    return block;
  }

  template <class Element>
  Block<Element> filter_block(Element* filters, int64_t scalar, int64_t channel) const {
    const int64_t step = finds_images() ? in_vectors_ : scalars_ * in_vectors_;
    return {filters + scalar * in_vectors_ * (finds_images() ? sizes_.filter.area() : 1) + channel, sizes_.filter,
            sizes_.filter.width * step, step, lanes_from(channel)};
  }

  void transform_filters(const Call& call, int64_t channel) const {
    goes_direct(call, channel) = !finds_images() && has_one_signed_filter(call.in<T>(1) + channel, sizes_.taps(),
                                                                          sizes_.outputs, lanes_from(channel));
    T* const half = scratch(call, halves_);
    for (int64_t scalar = 0; scalar < scalars_; ++scalar) {
      filters_.to_half(filter_block(call.in<T>(1), scalar, channel), half);
      for (int64_t phi = 0; phi < phis_; ++phi) {
        filters_.half_to_quads(half, phi, scale(), finds_images(),
                               filter_spectra(call, channel, phi) + scalar * 4 * kLanes<T>, scalars_ * 4 * kLanes<T>);
      }
    }
  }

  void transform_scalars(const Call& call, int64_t index, int64_t place) const {
    const Block<const T> block = block_of(call.in<T>(0), finds_images() ? sizes_.map : sizes_.image, scalars_, index);
    if (result_ == ConvResult::maps) survey(block, sizes_.filter, survey_at(call, place));
    (finds_images() ? maps_ : images_)
        .to_spectrum(block, scratch(call, halves_), scratch(call, spectra_ + place * spectrum_));
  }

  /// With a row for each block, and a step for each of their channels.
  QuadProduct<T> product_at(const Call& call, const Run& run, int64_t phi) const {
    const int64_t row = images_.spectrum_row(scalars_);
    return {.size = plan_.transform.height,
            .steps = scalars_,
            .a = scratch(call, spectra_ + run.place * spectrum_ + 2 * phi * row),
            .a_side = row,
            .a_row = spectrum_,
            .a_step = plan_.transform.height,
            .b = filter_spectra(call, run.channel, phi),
            .c = scratch(call, lines_)};
  }

  void apply_filters(const Call& call, const Run& run) const {
    const BlockTransform<T>& transform = finds_images() ? images_ : maps_;
    const auto half = [&](int64_t i) { return scratch(call, halves_ + i * transform.half_size()); };
    for (int64_t phi = 0; phi < phis_ && !goes_direct(call, run.channel); ++phi) {
      multiply_quads(product_at(call, run, phi), run.count);
      for (int64_t i = 0; i < run.count; ++i)
        transform.lines_to_half(scratch(call, lines_ + i * two_lines_), phi, half(i));
    }
    for (int64_t i = 0; i < run.count; ++i) {
      finds_images() ? write_images(call, half(i), run.first + i, run.channel)
                     : write_maps(call, half(i), survey_at(call, run.place + i), run.first + i, run.channel);
    }
  }

  void write_maps(const Call& call, T* half, const BlockSurvey& found, int64_t index, int64_t channel) const {
    const int64_t blocks = plan_.blocks.area();
    const Block<T> block = consumer_.consume ? block_of(scratch(call, plane_), sizes_.map, kLanes<T>, index % blocks)
                                             : vector_block(call.out<T>(), sizes_.map, index, channel);
    const T* const bias = has_bias_ ? call.in<T>(2) + channel : nullptr;
    const uint64_t direct_rows = goes_direct(call, channel) ? kAllRows : found.drowned_rows;
    if (direct_rows != kAllRows) {
      const Vec<T> biases = bias != nullptr ? Partial<T>(lanes_from(channel)).load(bias) : splat<T>(0);
      maps_.from_half(half, block, [&](int64_t y) HWY_ATTR {
        return [biases, lit = found.lit[y]](int64_t x, Vec<T> sums, const T*) PLAIT_INLINE_LAMBDA {
          static constexpr T kDarkOrLit[] = {0, 1};
          return hn::MulAdd(sums, splat(kDarkOrLit[(lit >> x) % 2]), biases);
        };
      });
    }
    if (direct_rows != 0) convolve_directly(call, bias, block, direct_rows, index, channel);
    if (consumer_.consume && index % blocks == blocks - 1)
      consumer_.consume(call, scratch(call, plane_), index / blocks, channel, lanes_from(channel));
  }

  void convolve_directly(const Call& call, const T* bias, const Block<T>& maps, uint64_t rows, int64_t index,
                         int64_t channel) const {
    const Block<const T> pixels = block_of(call.in<T>(0), sizes_.image, sizes_.inputs, index);
    for (int64_t y = 0; y < maps.size.height; ++y) {
      if ((rows >> y) % 2 == 0) continue;
      gemm({.dtype = dtype_of<T>,
            .m = maps.size.width,
            .n = lanes_from(channel),
            .k = sizes_.taps(),
            .a = pixels.first + y * pixels.row_step,
            .a_rows = {pixels.step},
            .a_columns = {.table = taps_.data()},
            .b = call.in<T>(1) + channel,
            .b_stride = sizes_.outputs,
            .c = maps.first + y * maps.row_step,
            .c_rows = {maps.step},
            .bias = bias});
    }
  }

  /// Each block adds to the pixels that it shares with those above it and to its left.
  void write_images(const Call& call, T* half, int64_t index, int64_t channel) const {
    const Extent corner = corner_of(index);
    const Extent shared(corner.height > 0 ? sizes_.filter.height - 1 : 0,
                        corner.width > 0 ? sizes_.filter.width - 1 : 0);
    const Partial<T> lanes(lanes_from(channel));
    images_.from_half(half, vector_block(call.out<T>(), sizes_.image, index, channel), [&](int64_t y) HWY_ATTR {
      return [lanes, end = y < shared.height ? sizes_.image.width : shared.width](int64_t x, Vec<T> sums, const T* old)
                 PLAIT_INLINE_LAMBDA { return x < end ? hn::Add(sums, lanes.load(old)) : sums; };
    });
  }

  void add_to_filters(const Call& call, const Run& run) const {
    const auto half = [&](int64_t i) { return scratch(call, halves_ + i * maps_.half_size()); };
    for (int64_t i = 0; i < run.count; ++i)
      maps_.to_half(vector_block(call.in<T>(1), sizes_.map, run.first + i, run.channel), half(i));
    T* const quads = scratch(call, lines_);
    for (int64_t phi = 0; phi < phis_; ++phi) {
      for (int64_t i = 0; i < run.count; ++i)
        maps_.half_to_quads(half(i), phi, scale(), false, quads + i * 4 * kLanes<T>, run.count * 4 * kLanes<T>);
      QuadProduct<T> product = product_at(call, run, phi);
      std::swap(product.a_row, product.a_step);
      product.steps = run.count;
      product.b = quads;
      product.c = filter_spectra(call, run.channel, phi);
      product.accumulate = !call.first_tile || run.first > 0;
      multiply_quads(product, scalars_);
    }
  }

  void write_filters(const Call& call, int64_t channel) const {
    T* const half = scratch(call, halves_);
    for (int64_t scalar = 0; scalar < scalars_; ++scalar) {
      for (int64_t phi = 0; phi < phis_; ++phi)
        filters_.lines_to_half(filter_spectra(call, channel, phi) + scalar * two_lines_, phi, half);
      filters_.from_half(half, filter_block(call.out<T>(), scalar, channel), [](int64_t) HWY_ATTR {
        return [](int64_t, Vec<T> sums, const T*) PLAIT_INLINE_LAMBDA { return sums; };
      });
    }
  }

  ConvResult result_;
  ConvSizes sizes_;
  bool has_bias_;
  MapsConsumer consumer_;
  SpectralPlan plan_;
  BlockTransform<T> maps_;
  BlockTransform<T> filters_;
  BlockTransform<T> images_;
  int64_t scalars_;     // The channels that are multiplied as scalars.
  int64_t in_vectors_;  // The others.
  int64_t spectrum_;    // The size of one block's, as scalars.
  int64_t two_lines_;
  int64_t phis_;
  int64_t group_;  // The blocks whose spectra are held at once: whole images, unless filters are found.
  std::vector<int32_t> taps_;

  // Places in the scratch memory.
  int64_t scratch_size_;
  int64_t spectra_;
  int64_t surveys_;
  int64_t plane_;
  int64_t lines_;
  int64_t halves_;
};

Kernel make_spectral_kernel(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec,
                            const MapsConsumer& consumer) {
  return visit_real(spec.precision, [&]<class T>(T) HWY_ATTR {
    const SpectralRunner<T> runner(result, sizes, spec, consumer);
    return Kernel{
        .run = runner, .scratch_bytes = runner.scratch_bytes(), .kept_bytes = runner.kept_bytes(), .divisible = true};
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(make_spectral_kernel);

}  // namespace

Kernel spectral_kernel(ConvResult result, const ConvSizes& sizes, const KernelSpec& spec,
                       const MapsConsumer& consumer) {
  return HWY_DYNAMIC_DISPATCH(make_spectral_kernel)(result, sizes, spec, consumer);
}

}  // namespace plait
#endif

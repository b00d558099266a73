// This file applies filters by Winograd's method: to images for a convolution, or to maps for its transpose.
#if defined(PLAIT_OPS_CONV_WINOGRAD_FILTERING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_WINOGRAD_FILTERING_INL_H
#undef PLAIT_OPS_CONV_WINOGRAD_FILTERING_INL_H
#else
#define PLAIT_OPS_CONV_WINOGRAD_FILTERING_INL_H
#endif

#include <bit>
#include <cmath>
#include <cstring>

#include "plait/ops/conv/winograd/guard-inl.h"
#include "plait/ops/kernels/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE::winograd {

/// Transforms a run of blocks, multiplies them by the filters one panel at a time, and transforms the products back.
/// Then it replaces the outputs that the guard rejects by direct sums.
template <class T>
class Filtering {
 public:
  Filtering(ConvResult result, const ConvSizes& sizes, const Plan& plan, bool has_bias)
      : plan_(plan),
        count_(sizes.count),
        transposed_(result == ConvResult::images),
        has_bias_(has_bias),
        cells_(sizes.filter.area()),
        transforms_(transforms_for<T>(sizes.filter)),
        grids_(grids_of(result, sizes, plan.algorithm)),
        counter_(plan.algorithm, grids_.first),
        pixels_(plan.run, plan.inputs),
        filters_(plan.depth, std::min(kPanel, plan.outputs)),
        products_(plan.run, std::min(kPanel, plan.outputs)) {
    // A patch is gathered as [cell, input]. These are its columns in the order of the filters' rows.
    for (int64_t row = 0; row < taps(); ++row) {
      const int64_t column = transposed_ ? (cells_ - 1 - row % cells_) * plan.inputs + row / cells_ : row;
      patch_columns_.push_back(static_cast<int32_t>(column));
    }
  }

  /// The scratch memory holds the transformed pixels. After them come the products and any filters that are not kept,
  /// or later the patches and their direct sums.
  int64_t scratch_bytes() const {
    return pixels_.bytes(plan_.points + 1) +
           std::max<int64_t>(products_.bytes(plan_.points) + (plan_.keeps_filters ? 0 : filters_.bytes(plan_.points)),
                             kPatchesAtOnce * (taps() + plan_.outputs) * sizeof(T));
  }

  /// The kept memory holds the count of tiny weights, and then each panel's transformed filters.
  int64_t kept_bytes() const { return plan_.keeps_filters ? kept_offset(round_up(plan_.outputs, kPanel)) : 0; }

  void operator()(const Call& call) const {
    const int64_t blocks = count_.at(call.rows) * plan_.blocks;
    const auto [first, last] = plan_.splits_blocks ? call.share(blocks) : Range(0, blocks);
    const Range channels = plan_.splits_blocks ? Range(0, plan_.outputs) : call.share(plan_.outputs, kPanel);
    if (channels.first == channels.second) return;
    if (plan_.keeps_filters && call.first_tile) {
      int64_t tiny = 0;
      for (int64_t channel = channels.first; channel < channels.second; channel += kPanel)
        tiny = std::max(tiny, transform_filters(call, channel, kept_filters(call, channel), nullptr));
      std::memcpy(call.kept, &tiny, sizeof(tiny));
    }
    for_each_run(first, last, plan_.run, [&](int64_t block, int64_t count) HWY_ATTR {
      Run run;
      run.count = count;
      run.channels = channels;
      grids_.first.list(block, count, run.pixels);
      grids_.second.list(block, count, run.outputs);
      correct(call, run, convolve(call, run));
    });
  }

 private:
  using Range = std::pair<int64_t, int64_t>;
  static constexpr int64_t kPatchesAtOnce = 48;

  struct Run {
    int64_t count;
    Range channels;
    Place pixels[kMaxRun];
    Place outputs[kMaxRun];
  };

  int64_t taps() const { return cells_ * plan_.inputs; }
  int64_t panel_width(int64_t channel) const { return std::min(kPanel, plan_.outputs - channel); }
  int64_t kept_offset(int64_t channel) const { return kCacheLine + channel / kPanel * filters_.bytes(plan_.points); }
  Planes<T> kept_filters(const Call& call, int64_t channel) const {
    return filters_.stored_at(call.kept + kept_offset(channel));
  }
  std::byte* after_pixels(const Call& call) const { return call.scratch + pixels_.bytes(plan_.points + 1); }
  const T* bias_from(const Call& call, int64_t channel) const { return has_bias_ ? call.in<T>(2) + channel : nullptr; }

  Weights<T> weights_of(const Call& call, int64_t first_input, int64_t inputs, int64_t channel) const {
    const int64_t outputs = plan_.outputs;
    const int64_t input_stride = transposed_ ? cells_ * outputs : outputs;
    return {call.in<T>(1) + first_input * input_stride + (transposed_ ? (cells_ - 1) * outputs : 0) + channel, inputs,
            input_stride, transposed_ ? -outputs : plan_.inputs * outputs, std::min(kLanes<T>, outputs - channel)};
  }

  /// Transforms a panel's filters piece by piece, and returns the most tiny weights that any of them has. If there is
  /// a `run`, it is multiplied by each piece.
  int64_t transform_filters(const Call& call, int64_t channel, const Planes<T>& filters, const Run* run) const {
    const int64_t vectors = ceil_div(panel_width(channel), kLanes<T>);
    WeightSizes<T> sizes[kPanel / kLanes<T>];
    for (int64_t v = 0; v < vectors; ++v)
      start_measuring(weights_of(call, 0, plan_.inputs, channel + v * kLanes<T>), cells_, sizes[v]);
    for (int64_t input = 0; input < plan_.inputs; input += plan_.depth) {
      for (int64_t v = 0; v < vectors; ++v) {
        transforms_.from_weights(
            weights_of(call, input, std::min(plan_.depth, plan_.inputs - input), channel + v * kLanes<T>),
            filters.at(0, 0, v * kLanes<T>), filters.stride, sizes[v]);
      }
      if (run != nullptr) multiply(call, *run, input, channel, filters);
    }
    int64_t tiny = 0;
    for (int64_t v = 0; v < vectors; ++v) tiny = std::max(tiny, count_tiny_weights(sizes[v], taps()));
    return tiny;
  }

  void multiply(const Call& call, const Run& run, int64_t input, int64_t channel, const Planes<T>& filters) const {
    multiply_planes<T, false>(
        pixels_.stored_at(pixels_.stored_at(call.scratch).at(0, 0, input)), filters,
        products_.stored_at(after_pixels(call)),
        {plan_.points, run.count, panel_width(channel), std::min(plan_.depth, plan_.inputs - input)}, input > 0);
  }

  /// Writes a run's outputs, and returns the most tiny weights that any of their filters has.
  int64_t convolve(const Call& call, const Run& run) const {
    const auto count = static_cast<size_t>(run.count);
    transforms_.from_pixels({call.in<T>(0), plan_.inputs, grids_.first, {run.pixels, count}},
                            pixels_.stored_at(call.scratch));
    int64_t tiny = 0;
    if (plan_.keeps_filters) std::memcpy(&tiny, call.kept, sizeof(tiny));
    for (int64_t channel = run.channels.first; channel < run.channels.second; channel += kPanel) {
      if (plan_.keeps_filters) {
        multiply(call, run, 0, channel, kept_filters(call, channel));
      } else {
        const Planes<T> filters = filters_.stored_at(after_pixels(call) + products_.bytes(plan_.points));
        tiny = std::max(tiny, transform_filters(call, channel, filters, &run));
      }
      transforms_.to_outputs(products_.stored_at(after_pixels(call)), bias_from(call, channel),
                             {call.out<T>() + channel, panel_width(channel), grids_.second, {run.outputs, count}});
    }
    return tiny;
  }

  void correct(const Call& call, const Run& run, int64_t tiny_weights) const {
    const Planes<T> pixels = pixels_.stored_at(call.scratch);
    const T scale = 1 / (kEnergyScale<T> * static_cast<T>(plan_.points * plan_.inputs * kLoudRatio * kLoudRatio));
    T levels[kMaxRun];
    for (int64_t i = 0; i < run.count; ++i) {
      Vec<T> energies = splat<T>(0);
      for (int64_t channel = 0; channel < plan_.inputs; channel += kLanes<T>)
        energies = hn::Add(energies, Whole<T>().load(pixels.at(plan_.points, i, channel)));
      levels[i] = std::sqrt(sum_of_lanes<T>(energies)) * std::sqrt(scale);
    }

    const int64_t too_few = hidden_inputs(tiny_weights, taps()) + kMinLargeTerms - 1;
    T* targets[kPatchesAtOnce];
    int64_t patches = 0;
    for (int64_t i = 0; i < run.count; ++i) {
      if (levels[i] == 0 && tiny_weights < taps()) continue;
      uint64_t rejected = run.outputs[i].inside;
      if (std::isfinite(levels[i]))
        rejected = counter_.with_few_above(call.in<T>(0), run.pixels[i], rejected, levels[i], too_few);
      if (rejected == 0) continue;
      const uint64_t blank = counter_.with_few_above(call.in<T>(0), run.pixels[i], rejected, T{0}, 0);
      for (; rejected != 0; rejected &= rejected - 1) {
        const int bit = std::countr_zero(rejected);
        const Extent at(bit / bit_of(1, 0), bit % bit_of(1, 0));
        T* const target = call.out<T>() + run.outputs[i].offset + at.height * grids_.second.row_stride +
                          at.width * grids_.second.column_stride + run.channels.first;
        if ((blank >> bit) % 2 == 1) {
          copy_or_clear(bias_from(call, run.channels.first), run.channels.second - run.channels.first, target);
          continue;
        }
        gather_patch(call, run.pixels[i], at, reinterpret_cast<T*>(after_pixels(call)) + patches * taps());
        targets[patches++] = target;
        if (patches == kPatchesAtOnce) sum_directly(call, run.channels, targets, std::exchange(patches, 0));
      }
    }
    if (patches > 0) sum_directly(call, run.channels, targets, patches);
  }

  static HWY_INLINE void copy_or_clear(const T* from, int64_t count, T* to) {
    for_each_vector<T>(count, [=](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      lanes.store(from != nullptr ? lanes.load(from + i) : splat<T>(0), to + i);
    });
  }

  void gather_patch(const Call& call, Place block, Extent output, T* patch) const {
    const Grid& grid = grids_.first;
    for (int64_t y = output.height; y < output.height + plan_.algorithm.filter.height; ++y) {
      for (int64_t x = output.width; x < output.width + plan_.algorithm.filter.width; ++x, patch += plan_.inputs) {
        const int64_t offset = block.offset + y * grid.row_stride + x * grid.column_stride;
        copy_or_clear((block.inside >> bit_of(y, x)) % 2 == 1 ? call.in<T>(0) + offset : nullptr, plan_.inputs, patch);
      }
    }
  }

  void sum_directly(const Call& call, Range channels, T* const* targets, int64_t count) const {
    T* const patches = reinterpret_cast<T*>(after_pixels(call));
    T* const sums = patches + kPatchesAtOnce * taps();
    const int64_t width = channels.second - channels.first;
    gemm({.dtype = dtype_of<T>,
          .m = count,
          .n = width,
          .k = taps(),
          .a = patches,
          .a_rows = {taps()},
          .a_columns = {.table = patch_columns_.data()},
          .b = call.in<T>(1) + channels.first,
          .b_stride = plan_.outputs,
          .c = sums,
          .c_rows = {width},
          .bias = bias_from(call, channels.first)});
    for (int64_t i = 0; i < count; ++i) copy_or_clear(sums + i * width, width, targets[i]);
  }

  Plan plan_;
  Dim count_;
  bool transposed_;
  bool has_bias_;
  int64_t cells_;
  Transforms<T> transforms_;
  std::pair<Grid, Grid> grids_;  // Those of the pixels and of the outputs.
  WindowCounter counter_;
  Planes<T> pixels_;
  Planes<T> filters_;
  Planes<T> products_;
  std::vector<int32_t> patch_columns_;
};

}  // namespace plait::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif

// This file computes the gradient of a convolution's filters by Winograd's method.
#if defined(PLAIT_OPS_CONV_WINOGRAD_FILTER_GRADIENT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_WINOGRAD_FILTER_GRADIENT_INL_H
#undef PLAIT_OPS_CONV_WINOGRAD_FILTER_GRADIENT_INL_H
#else
#define PLAIT_OPS_CONV_WINOGRAD_FILTER_GRADIENT_INL_H
#endif

#include <bit>
#include <cmath>

#include "plait/ops/conv/winograd/transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE::winograd {

/// Sums the products of a run's transformed pixels and maps over its blocks, and transforms the sums back.
///
/// The error of a weight's gradient follows the energies of its two channels, even where their large elements never
/// meet, as when an outlier is masked. Their products are summed as one more point. A result is trusted if its terms
/// are known to be large enough for that error. Usually that is shown by its own size, by the sum of the earlier runs
/// or, in the first run, by a sample of its terms. Otherwise its terms are added up directly, until they are large
/// enough or the sum is complete.
template <class T>
class FilterGradient {
 public:
  FilterGradient(const ConvSizes& sizes, const Plan& plan)
      : plan_(plan),
        count_(sizes.count),
        transforms_(transforms_for<T>(sizes.filter)),
        grids_(grids_of(ConvResult::filters, sizes, plan.algorithm)),
        maps_(plan.run, std::min(kPanel, plan.outputs)),
        pixels_(plan.run, kStrip),
        sums_(kStrip, std::min(kPanel, plan.outputs)) {
    for (int64_t bit = 0; bit < std::ssize(term_offsets_); ++bit) {
      const auto offset_in = [&](const Grid& grid) {
        return bit / bit_of(1, 0) * grid.row_stride + bit % bit_of(1, 0) * grid.column_stride;
      };
      term_offsets_[bit] = {offset_in(grids_.first), offset_in(grids_.second)};
    }
  }

  /// The scratch memory holds one strip of transformed pixels, their sums, and each panel of transformed maps.
  int64_t scratch_bytes() const { return maps_offset(round_up(plan_.outputs, kPanel)); }
  int64_t kept_bytes() const { return 0; }

  void operator()(const Call& call) const {
    const std::pair<int64_t, int64_t> inputs = call.share(plan_.inputs, kStrip);
    if (inputs.first == inputs.second) return;
    for_each_run(0, count_.at(call.rows) * plan_.blocks, plan_.run, [&](int64_t first, int64_t count) HWY_ATTR {
      Run run;
      run.count = count;
      run.accumulate = call.accumulate || first > 0;
      grids_.first.list(first, count, run.pixels);
      grids_.second.list(first, count, run.maps);
      if (!run.accumulate) sample_maps(call, run);
      for (int64_t output = 0; output < plan_.outputs; output += kPanel) {
        transforms_.from_outputs(
            {call.in<T>(1) + output, panel_width(output), grids_.second, std::span(run.maps, count)},
            maps_of(call, output));
      }
      for (int64_t input = inputs.first; input < inputs.second; input += kStrip) add_strip(call, run, input);
    });
  }

 private:
  /// The terms of a weight's gradient may be this many times smaller than is typical of operands with their energies.
  static constexpr int kMaxErrorRatio = 8;
  /// A sample has this many times the terms that would be enough if all had the same size.
  static constexpr int kSampleMargin = 5;

  struct Run {
    int64_t count;
    bool accumulate;
    Place pixels[kMaxRun];
    Place maps[kMaxRun];
    int64_t samples = 0;
    Place sampled_patches[kMaxRun];
  };

  /// One cell of the filters, for one input and a vector of outputs.
  struct Weight {
    int64_t bit;  ///< The cell's place in a block's mask.
    int64_t input;
    int64_t output;
  };

  /// The planes of the points and of the energies. Those of the sample follow: one for the maps, or one for each cell.
  int64_t planes() const { return plan_.points + 1; }
  int64_t cells() const { return plan_.algorithm.filter.area(); }
  int64_t sums_offset() const { return pixels_.bytes(planes() + cells()); }
  int64_t panel_width(int64_t output) const { return std::min(kPanel, plan_.outputs - output); }
  int64_t maps_offset(int64_t output) const {
    return sums_offset() + sums_.bytes(planes() + cells()) + output / kPanel * maps_.bytes(planes() + 1);
  }
  Planes<T> maps_of(const Call& call, int64_t output) const {
    return maps_.stored_at(call.scratch + maps_offset(output));
  }

  static HWY_INLINE void copy_magnitudes(const T* from, int64_t count, const Planes<T>& to, int64_t plane,
                                         int64_t row) {
    for_each_vector<T>(count, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      Whole<T>().store(from != nullptr ? hn::Abs(lanes.load(from + i)) : splat<T>(0), to.at(plane, row, i));
    });
  }

  /// Picks one position from each of a few blocks. A sum's typical size grows with the root of its number of terms,
  /// and so does the sample that is needed to reach a fraction of it.
  void sample_maps(const Call& call, Run& run) const {
    const double typical_terms = std::sqrt(static_cast<double>(run.count * plan_.algorithm.outputs.area()));
    run.samples = std::min(run.count, static_cast<int64_t>(kSampleMargin * typical_terms / kMaxErrorRatio) + 2);
    for (int64_t sample = 0; sample < run.samples; ++sample) {
      const int64_t block = sample * run.count / run.samples;
      // The middle of a block is seldom beside the padding.
      const Extent outputs = plan_.algorithm.outputs;
      int64_t bit = bit_of(outputs.height / 2, outputs.width / 2);
      if ((run.maps[block].inside >> bit) % 2 == 0) bit = 0;
      run.sampled_patches[sample] = {run.pixels[block].offset + term_offsets_[bit].first,
                                     run.pixels[block].inside >> bit};
      const T* const maps = call.in<T>(1) + run.maps[block].offset + term_offsets_[bit].second;
      for (int64_t output = 0; output < plan_.outputs; output += kPanel)
        copy_magnitudes(maps + output, panel_width(output), maps_of(call, output), planes(), sample);
    }
  }

  void sample_pixels(const Call& call, const Run& run, int64_t first_input, int64_t inputs) const {
    const int64_t width = plan_.algorithm.filter.width;
    for (int64_t cell = 0; cell < cells(); ++cell) {
      const int64_t bit = bit_of(cell / width, cell % width);
      for (int64_t sample = 0; sample < run.samples; ++sample) {
        const Place patch = run.sampled_patches[sample];
        const int64_t offset = patch.offset + term_offsets_[bit].first + first_input;
        copy_magnitudes((patch.inside >> bit) % 2 == 1 ? call.in<T>(0) + offset : nullptr, inputs,
                        pixels_.stored_at(call.scratch), planes() + cell, sample);
      }
    }
  }

  void add_strip(const Call& call, const Run& run, int64_t first_input) const {
    const Planes<T> pixels = pixels_.stored_at(call.scratch);
    const Planes<T> sums = sums_.stored_at(call.scratch + sums_offset());
    const int64_t inputs = std::min(kStrip, plan_.inputs - first_input);
    transforms_.from_pixels({call.in<T>(0) + first_input, inputs, grids_.first, std::span(run.pixels, run.count)},
                            pixels);
    sample_pixels(call, run, first_input, inputs);
    for (int64_t output = 0; output < plan_.outputs; output += kPanel) {
      if (run.samples > 0) {
        Planes<T> for_all_cells = maps_of(call, output).from(planes());
        for_all_cells.stride = 0;
        multiply_planes<T, true>(pixels.from(planes()), for_all_cells, sums.from(planes()),
                                 {cells(), inputs, panel_width(output), run.samples}, false);
      }
      multiply_planes<T, true>(pixels, maps_of(call, output), sums, {planes(), inputs, panel_width(output), run.count},
                               false);
      for (int64_t row = 0; row < inputs; ++row) {
        for (int64_t column = 0; column < panel_width(output); column += kLanes<T>)
          add_filters(call, run, sums.at(0, row, column), first_input + row, output + column);
      }
    }
  }

  /// Transforms the sums for one input and a vector of outputs back, checks them, and adds them to the result.
  HWY_INLINE void add_filters(const Call& call, const Run& run, const T* sums, int64_t input, int64_t output) const {
    constexpr int64_t kMaxCells = 9;
    T results[kMaxCells * kLanes<T>];
    transforms_.to_weights(sums, sums_.stride, results);
    const Vec<T> energy = Whole<T>().load(sums + plan_.points * sums_.stride);
    const Vec<T> root = hn::Mul(hn::Sqrt(energy), splat(error_scale_));
    const Vec<T> limit = hn::Add(root, hn::Sub(root, root));  // An infinity becomes NaN, which nothing reaches.

    const Partial<T> lanes(std::min(kLanes<T>, plan_.outputs - output));
    const Extent filter = plan_.algorithm.filter;
    const int64_t cell_stride = plan_.inputs * plan_.outputs;
    const bool accumulate = run.accumulate;
    const T* cell = results;
    const int64_t plane_stride = sums_.stride;
    const T* sampled = sums + planes() * plane_stride;
    T* to = call.out<T>() + input * plan_.outputs + output;
    for (int64_t y = 0; y < filter.height; ++y) {
      for (int64_t x = 0; x < filter.width; ++x, cell += kLanes<T>, to += cell_stride, sampled += plane_stride) {
        __builtin_prefetch(to + kPanel, 1);
        const Vec<T> before = accumulate ? lanes.load(to) : splat<T>(0);
        Vec<T> sum = Whole<T>().load(cell);
        const Vec<T> known =
            accumulate ? hn::Add(hn::Abs(before), hn::Abs(sum)) : hn::Max(Whole<T>().load(sampled), hn::Abs(sum));
        const auto trusted = hn::Ge(known, limit);
        if (!hn::AllTrue(Tag<T>(), trusted))
          sum = checked(call, run, {bit_of(y, x), input, output}, sum, hn::IfThenZeroElse(trusted, limit), energy);
        lanes.store(hn::Add(before, sum), to);
      }
    }
  }

  /// Returns `sum` in the lanes whose terms reach their `limit`, and the direct sum in the others.
  HWY_NOINLINE Vec<T> checked(const Call& call, const Run& run, Weight weight, Vec<T> sum, Vec<T> limit,
                              Vec<T> energy) const {
    const Tag<T> d;
    const Partial<T> lanes(std::min(kLanes<T>, plan_.outputs - weight.output));
    const T* const pixel_energies = pixels_.stored_at(call.scratch).at(plan_.points, 0, weight.input % kStrip);
    const T* const map_energies = maps_of(call, weight.output).at(plan_.points, 0, weight.output % kPanel);
    const T* const pixels = call.in<T>(0) + weight.input;
    const T* const maps = call.in<T>(1) + weight.output;
    auto trusted = hn::Eq(limit, splat<T>(0));
    Vec<T> direct = splat<T>(0);
    // The first round looks only at the blocks with a good share of the energy, and the second at all that have any.
    for (int round = 0; round < 2; ++round) {
      const Vec<T> least = round == 0 ? hn::Mul(energy, splat(T{0.25} / static_cast<T>(run.count))) : splat<T>(0);
      Vec<T> sizes = direct = splat<T>(0);
      for (int64_t i = 0; i < run.count; ++i) {
        const Vec<T> share = hn::Mul(splat(pixel_energies[i * kStrip]), Whole<T>().load(map_energies + i * kStrip));
        if (hn::AllTrue(d, hn::Or(trusted, hn::Le(share, least)))) continue;
        const int64_t corner = run.pixels[i].offset + term_offsets_[weight.bit].first;
        Vec<T> of_block = splat<T>(0);
        for (uint64_t left = run.maps[i].inside & run.pixels[i].inside >> weight.bit; left != 0; left &= left - 1) {
          const auto [to_pixel, to_map] = term_offsets_[std::countr_zero(left)];
          const Vec<T> term = hn::Mul(splat(pixels[corner + to_pixel]), lanes.load(maps + run.maps[i].offset + to_map));
          of_block = hn::Add(of_block, term);
          sizes = hn::Add(sizes, hn::Abs(term));
        }
        direct = hn::Add(direct, of_block);
        trusted = hn::Or(trusted, hn::Ge(sizes, limit));
        if (hn::AllTrue(d, trusted)) return sum;
      }
    }
    return hn::IfThenElse(trusted, sum, direct);
  }

  Plan plan_;
  Dim count_;
  T error_scale_ = 1 / (kEnergyScale<T> * kMaxErrorRatio * std::sqrt(static_cast<T>(plan_.points)));
  Transforms<T> transforms_;
  std::pair<Grid, Grid> grids_;  // Those of the images and of the maps.
  Planes<T> maps_;
  Planes<T> pixels_;
  Planes<T> sums_;
  // For each bit of a block's outputs, these are its offsets from the block's corner in the images and in the maps.
  std::array<std::pair<int64_t, int64_t>, 32> term_offsets_;
};

}  // namespace plait::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif

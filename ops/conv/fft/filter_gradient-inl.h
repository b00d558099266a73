// This file computes the gradient of a convolution's filters by FFT.
#if defined(PLAIT_OPS_CONV_FFT_FILTER_GRADIENT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_FFT_FILTER_GRADIENT_INL_H
#undef PLAIT_OPS_CONV_FFT_FILTER_GRADIENT_INL_H
#else
#define PLAIT_OPS_CONV_FFT_FILTER_GRADIENT_INL_H
#endif

#include "plait/graph/base/tuning.h"
#include "plait/ops/common/long_sums.h"
#include "plait/ops/conv/fft/blocked_conv-inl.h"
#include "plait/ops/kernels/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Correlates the images with the gradient of the maps.
///
/// The FFT's error follows the norms of both operands, even where their large elements never meet, as when an outlier
/// is masked. A direct sum's error follows only its own terms, and the sizes of its partial sums are a lower bound for
/// those. So each weight has an error budget: each tile pays in the size of its result, and draws a fraction of the
/// norms. A tile's result that would overdraw the budget is summed directly instead.
template <class T>
class FftFilterGradient : public BlockedConv<T> {
  using Base = BlockedConv<T>;
  using Base::sizes_, Base::plan_, Base::maps_, Base::filters_, Base::phis_, Base::lanes_from, Base::scratch;
  using typename Base::Run;

 public:
  FftFilterGradient(const ConvSizes& sizes, const FftPlan& plan)
      : Base(ConvResult::filters, sizes, plan, 0),
        energy_floor_(8 * std::sqrt(std::numeric_limits<T>::min())),
        image_energies_(this->reserve(plan.blocks_at_once * sizes.inputs)),
        energy_products_(this->reserve(this->vectors() * sizes.inputs * kLanes<T>)),
        sums_(this->reserve(sizes.taps() * kLanes<T>)),
        rejected_(this->template reserve<uint32_t>(sizes.taps())),
        tap_offsets_(this->template reserve<int32_t>(2 * sizes.taps())),
        one_filter_(this->reserve(sizes.taps())),
        corners_(patch_corners(sizes)),
        taps_(patch_taps(sizes)) {}

  /// The budgets follow the spectra, as [vector, tap].
  int64_t kept_bytes() const {
    return (this->filter_spectra_size() + this->vectors() * sizes_.taps() * kLanes<T>)*sizeof(T);
  }

  void operator()(const Call& call) const {
    std::fill_n(energy_products(call, 0), this->vectors() * sizes_.inputs * kLanes<T>, T{0});
    this->for_each_run(
        call, [&](const Block<const T>& block, int64_t slot) HWY_ATTR { measure_channels(call, block, slot); },
        [&](const Run& run) HWY_ATTR { add_to_spectra(call, run); });
    const auto [begin, end] = call.share(sizes_.outputs, kLanes<T>);
    for (int64_t channel = begin; channel < end; channel += kLanes<T>) {
      invert_spectra(call, channel);
      if (!charge_budgets(call, channel)) redo_rejected(call, channel);
      write_sums(call, channel);
    }
  }

 private:
  /// A weight's gradient may be this many times smaller than it would be for random operands of the same norms.
  static constexpr int kMaxErrorRatio = 64;

  /// For each input channel, the sum over the tile's blocks of its energy times that of each map in a vector.
  T* energy_products(const Call& call, int64_t channel) const {
    return scratch(call, energy_products_) + channel * sizes_.inputs;
  }

  void measure_channels(const Call& call, const Block<const T>& block, int64_t slot) const {
    T* const energies = scratch(call, image_energies_) + slot * sizes_.inputs;
    if (sizes_.inputs == 1) {
      *energies = sum_of_lanes<T>(energy_of(block).total(energy_floor_));
      return;
    }
    for_each_vector<T>(sizes_.inputs, [&](int64_t channel, auto lanes) HWY_ATTR {
      Energy<T> energy;
      for (int64_t y = 0; y < block.size.height; ++y) {
        Energy<T> of_row;
        for (int64_t x = 0; x < block.size.width; ++x)
          of_row.add(lanes.load(block.row(y) + x * block.stride + channel));
        energy.add(of_row);
      }
      lanes.store(energy.total(energy_floor_), energies + channel);
    });
  }

  void add_to_spectra(const Call& call, const Run& run) const {
    const auto rows = [&](int64_t i) { return scratch(call, this->row_spectra_) + i * maps_.row_spectra_size(); };
    T* const products = energy_products(call, run.channel);
    for (int64_t i = 0; i < run.count; ++i) {
      const Block<const T> block = this->vector_block(call.in<T>(1), sizes_.map, run.first + i, run.channel);
      const Vec<T> map_energies = maps_.transform_rows(block, rows(i)).total(energy_floor_);
      const T* const image_energies = scratch(call, image_energies_) + (run.slot + i) * sizes_.inputs;
      for (int64_t input = 0; input < sizes_.inputs; ++input) {
        T* const product = products + input * kLanes<T>;
        Whole<T>().store(hn::MulAdd(splat(image_energies[input]), map_energies, Whole<T>().load(product)), product);
      }
    }
    T* const lines = scratch(call, this->columns_);
    for (int64_t phi = 0; phi < phis_; ++phi) {
      for (int64_t i = 0; i < run.count; ++i)
        maps_.transform_columns(rows(i), phi, lines + i * this->column_pair_size_);
      SpectralGemm<T> product = this->gemm_at(call, run, phi);
      std::swap(product.a_row_stride, product.a_column_stride);
      product.k = run.count;
      product.b = lines;
      product.c = this->filter_spectra(call, run.channel, phi);
      product.accumulate = run.first > 0;
      multiply_spectra<SpectralForm::lines>(product, sizes_.inputs);
    }
  }

  /// Puts the tile's sums for a vector of filters in the scratch memory, as [tap, lane].
  void invert_spectra(const Call& call, int64_t channel) const {
    T* const rows = scratch(call, this->row_spectra_);
    const int64_t stride = sizes_.inputs * kLanes<T>;
    for (int64_t input = 0; input < sizes_.inputs; ++input) {
      for (int64_t phi = 0; phi < phis_; ++phi)
        filters_.invert_columns(this->filter_spectra(call, channel, phi) + input * this->column_pair_size_, phi, rows);
      const Block<T> block{scratch(call, sums_) + input * kLanes<T>, sizes_.filter, sizes_.filter.width * stride,
                           stride, kLanes<T>};
      filters_.invert_rows(rows, block, [factor = this->normalization()](int64_t) HWY_ATTR {
        return [factor](int64_t, Vec<T> sums, const T*) PLAIT_INLINE_LAMBDA { return hn::Mul(sums, splat(factor)); };
      });
    }
  }

  /// Notes for each tap the lanes whose budget the FFT's error would overdraw, and returns whether there are none.
  bool charge_budgets(const Call& call, int64_t channel) const {
    T* const budgets = reinterpret_cast<T*>(call.kept) + this->filter_spectra_size() + channel * sizes_.taps();
    const T* const sums = scratch(call, sums_);
    auto* const rejected = Base::template scratch<uint32_t>(call, rejected_);
    const Vec<T> zero = splat<T>(0);
    const Vec<T> fraction = splat(1 / (kMaxErrorRatio * std::sqrt(static_cast<T>(plan_.transform.area()))));
    const auto in_use = hn::FirstN(Tag<T>(), lanes_from(channel));
    const bool first_tile = call.first_tile;
    uint32_t any_rejected = 0;
    for (int64_t input = 0, inputs = sizes_.inputs, taps = sizes_.taps(); input < inputs; ++input) {
      const Vec<T> cost =
          hn::Mul(hn::Sqrt(Whole<T>().load(energy_products(call, channel) + input * kLanes<T>)), fraction);
      for (int64_t tap = input; tap < taps; tap += inputs) {
        const Vec<T> before = first_tile ? zero : Whole<T>().load(budgets + tap * kLanes<T>);
        const Vec<T> after = hn::Add(before, hn::Sub(hn::Abs(Whole<T>().load(sums + tap * kLanes<T>)), cost));
        const auto accepted = hn::And(hn::Ge(after, zero), hn::IsFinite(after));
        Whole<T>().store(hn::IfThenElse(accepted, after, before), budgets + tap * kLanes<T>);
        any_rejected |= rejected[tap] = lane_bits<T>(hn::AndNot(accepted, in_use));
      }
    }
    return any_rejected == 0;
  }

  void redo_rejected(const Call& call, int64_t channel) const {
    const auto* const rejected = Base::template scratch<uint32_t>(call, rejected_);
    const uint32_t redone = redo_sparse_lanes(call, channel);
    auto* const in_image = Base::template scratch<int32_t>(call, tap_offsets_);
    auto* const in_sums = in_image + sizes_.taps();
    int64_t count = 0;
    for (int64_t tap = 0, taps = sizes_.taps(); tap < taps; ++tap) {
      in_image[count] = taps_[tap];
      in_sums[count] = static_cast<int32_t>(tap * kLanes<T>);
      count += (rejected[tap] & ~redone) != 0 ? 1 : 0;
    }
    for (int64_t image = 0; image < sizes_.count.at(call.rows); ++image) {
      gemm({.dtype = dtype_of<T>,
            .m = count,
            .n = lanes_from(channel),
            .k = sizes_.map.area(),
            .a = call.in<T>(0) + image * sizes_.image_elements(),
            .a_rows = {.table = in_image},
            .a_columns = {.table = corners_.data()},
            .b = call.in<T>(1) + image * sizes_.map_elements() + channel,
            .b_stride = sizes_.outputs,
            .c = scratch(call, sums_),
            .c_rows = {.table = in_sums},
            .accumulate = image > 0});
    }
  }

  /// A ReLU that seldom fires leaves many sums that are exactly zero, but its few terms are quick to add up. This sums
  /// the whole filters of such lanes directly, and returns a bit for each of them.
  uint32_t redo_sparse_lanes(const Call& call, int64_t channel) const {
    const int64_t taps = sizes_.taps();
    const int64_t positions = sizes_.count.at(call.rows) * sizes_.map.area();
    const auto* const rejected = Base::template scratch<uint32_t>(call, rejected_);
    std::array<int64_t, kLanes<T>> rejections{};
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (uint32_t left = rejected[tap]; left != 0; left &= left - 1) ++rejections[std::countr_zero(left)];
    }
    const int64_t vectors = sizes_.filter.height * ceil_div(sizes_.filter.width * sizes_.inputs, kLanes<T>);
    uint32_t redone = 0;
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      const int64_t affordable = (rejections[lane] * positions / tuning::kGemmTermsPerSparseTerm - positions) / vectors;
      if (affordable > 0 && redo_if_sparse(call, channel, lane, std::min(affordable, kMaxSequentialTerms)))
        redone |= uint32_t{1} << lane;
    }
    return redone;
  }

  /// If one lane's maps have at most `limit` nonzero elements, this sums its filter directly and returns true.
  bool redo_if_sparse(const Call& call, int64_t channel, int64_t lane, int64_t limit) const {
    const T* const map = call.in<T>(1) + channel + lane;
    const int64_t area = sizes_.map.area();
    const int64_t stride = sizes_.outputs;
    std::array<int64_t, kMaxSequentialTerms + 1> nonzero;
    int64_t count = 0;
    for (int64_t position = 0, end = sizes_.count.at(call.rows) * area; position < end; ++position) {
      nonzero[count] = position;
      count += map[position * stride] != 0 ? 1 : 0;
      if (count > limit) return false;
    }
    T* const filter = scratch(call, one_filter_);
    std::fill_n(filter, sizes_.taps(), T{0});
    const int64_t row = sizes_.filter.width * sizes_.inputs;
    const int64_t image_row = sizes_.image.width * sizes_.inputs;
    for (const int64_t position : std::span(nonzero).first(count)) {
      const Vec<T> factor = splat(map[position * stride]);
      const T* const patch = call.in<T>(0) + position / area * sizes_.image_elements() + corners_[position % area];
      for (int64_t y = 0, height = sizes_.filter.height; y < height; ++y) {
        for_each_vector<T>(row, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
          T* const sums = filter + y * row + i;
          lanes.store(hn::MulAdd(factor, lanes.load(patch + y * image_row + i), lanes.load(sums)), sums);
        });
      }
    }
    LoopNest{{sizes_.taps(), 1, kLanes<T>}}.copy(dtype_of<T>, filter, scratch(call, sums_) + lane);
    return true;
  }

  void write_sums(const Call& call, int64_t channel) const {
    const Partial<T> lanes(lanes_from(channel));
    const T* const sums = scratch(call, sums_);
    const bool accumulate = call.accumulate;
    T* to = call.out<T>() + channel;
    for (int64_t tap = 0, taps = sizes_.taps(), stride = sizes_.outputs; tap < taps; ++tap, to += stride) {
      const Vec<T> of_tile = Whole<T>().load(sums + tap * kLanes<T>);
      lanes.store(accumulate ? hn::Add(of_tile, lanes.load(to)) : of_tile, to);
    }
  }

  T energy_floor_;  // It is large enough that the product of two energies does not underflow.

  // These are offsets in the scratch memory.
  int64_t image_energies_;
  int64_t energy_products_;
  int64_t sums_;
  int64_t rejected_;
  int64_t tap_offsets_;
  int64_t one_filter_;

  std::vector<int32_t> corners_;
  std::vector<int32_t> taps_;
};

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#include "plait/ops/norm/row_norm_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/norm/row_norm_kernels.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/row_sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

// The statistics follow the corrected two-pass algorithm. The first pass gives a pivot near the mean, and subtracting
// it loses no digits. The second finds the mean and the variance of the deviations from it.

template <class T>
HWY_INLINE Vec<T> pivots_of(const NormRows& norm, const T* x, int64_t rows) {
  if (!norm.centred) return splat<T>(0);
  RowVectors<T> totals;
  for (int64_t row = 0; row < rows; ++row, x += norm.width) {
    Vec<T> total;
    sum_along<T, 1>(norm.width, &total, [&](int64_t i, auto lanes, Vec<T>* sums) PLAIT_INLINE_LAMBDA {
      sums[0] = hn::Add(sums[0], lanes.load(x + i));
    });
    totals.of_row[row] = total;
  }
  return hn::Div(totals.sums(rows), splat(static_cast<T>(norm.width)));
}

/// A row is standardized as (x - pivot) · factor - term.
template <class T>
struct RowScaling {
  /// `moments` are the sums of the deviations and of their squares.
  HWY_INLINE RowScaling(const NormRows& norm, RowVectors<T>* moments, int64_t rows)
      : share(splat(1 / static_cast<T>(norm.width))),
        offsets(norm.centred ? hn::Mul(moments[0].sums(rows), share) : splat<T>(0)),
        factors(inverse_deviations(norm, hn::Mul(moments[1].sums(rows), share))),
        terms(hn::Mul(offsets, factors.all())) {}

  HWY_INLINE Vec<T> inverse_deviations(const NormRows& norm, Vec<T> mean_squares) const {
    const Vec<T> variances = at_least(hn::NegMulAdd(offsets, offsets, mean_squares), splat<T>(0));
    return hn::Div(splat<T>(1), hn::Sqrt(hn::Add(variances, splat(static_cast<T>(norm.epsilon)))));
  }

  Vec<T> share;
  Vec<T> offsets;  ///< The mean is the pivot plus this.
  RowNumbers<T> factors;
  RowNumbers<T> terms;
};

template <class T>
void normalize_block(const NormRows& norm, int64_t first, int64_t rows, const T* shift, T* y) {
  const int64_t width = norm.width;
  const T* const x = static_cast<const T*>(norm.x) + first * width;
  const T* const scale = static_cast<const T*>(norm.scale);
  const RowNumbers<T> pivots(pivots_of(norm, x, rows));
  RowVectors<T> moments[2];
  for (int64_t row = 0; row < rows; ++row) {
    const Vec<T> pivot = splat(pivots[row]);
    Vec<T> totals[2];
    sum_along<T, 2>(width, totals, [&](int64_t i, auto lanes, Vec<T>* sums) PLAIT_INLINE_LAMBDA {
      const Vec<T> deviation = lanes.or_else(hn::Sub(lanes.load(x + row * width + i), pivot), splat<T>(0));
      sums[0] = hn::Add(sums[0], deviation);
      sums[1] = hn::MulAdd(deviation, deviation, sums[1]);
    });
    moments[0].of_row[row] = totals[0];
    moments[1].of_row[row] = totals[1];
  }
  const RowScaling<T> scaling(norm, moments, rows);
  for (int64_t row = 0; row < rows; ++row) {
    const Vec<T> pivot = splat(pivots[row]);
    const Vec<T> factor = splat(scaling.factors[row]);
    const Vec<T> term = splat(scaling.terms[row]);
    for_each_vector<T>(width, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      const Vec<T> standard = hn::MulSub(hn::Sub(lanes.load(x + row * width + i), pivot), factor, term);
      const Vec<T> added = shift != nullptr ? lanes.load(shift + i) : splat<T>(0);
      lanes.store(hn::MulAdd(standard, lanes.load(scale + i), added), y + (first + row) * width + i);
    });
  }
}

/// With s for the standardized row and h for upstream · scale, the gradient is (h - mean(h) - s·mean(h·s)) · factor.
template <class T>
void differentiate_block(const NormRows& norm, int64_t first, int64_t rows, const T* upstream,
                         const NormGradients& out) {
  const int64_t width = norm.width;
  const T* const x = static_cast<const T*>(norm.x) + first * width;
  const T* const g = upstream + first * width;
  const T* const scale = static_cast<const T*>(norm.scale);
  const RowNumbers<T> pivots(pivots_of(norm, x, rows));
  RowVectors<T> moments[4];
  for (int64_t row = 0; row < rows; ++row) {
    const Vec<T> pivot = splat(pivots[row]);
    Vec<T> totals[4];
    sum_along<T, 4>(width, totals, [&](int64_t i, auto lanes, Vec<T>* sums) PLAIT_INLINE_LAMBDA {
      const Vec<T> deviation = lanes.or_else(hn::Sub(lanes.load(x + row * width + i), pivot), splat<T>(0));
      const Vec<T> h = hn::Mul(lanes.load(g + row * width + i), lanes.load(scale + i));
      sums[0] = hn::Add(sums[0], deviation);
      sums[1] = hn::MulAdd(deviation, deviation, sums[1]);
      sums[2] = hn::Add(sums[2], h);
      sums[3] = hn::MulAdd(h, deviation, sums[3]);
    });
    PLAIT_UNROLLED
    for (int i = 0; i < 4; ++i) moments[i].of_row[row] = totals[i];
  }
  const RowScaling<T> scaling(norm, moments, rows);
  const RowNumbers<T> means(norm.centred ? hn::Mul(moments[2].sums(rows), scaling.share) : splat<T>(0));
  const Vec<T> covariances = hn::NegMulAdd(scaling.offsets, means.all(), hn::Mul(moments[3].sums(rows), scaling.share));
  const RowNumbers<T> slopes(hn::Mul(covariances, scaling.factors.all()));

  // Going down the columns keeps the sums for the scale and the shift in registers.
  T* const for_x = out.x != nullptr ? static_cast<T*>(out.x) + first * width : nullptr;
  int64_t example = first / out.rows_per_example;
  for (int64_t begin = 0, end = 0; begin < rows; begin = end, ++example) {
    end = std::min(rows, (example + 1) * out.rows_per_example - first);
    const bool continues = first + begin > example * out.rows_per_example;
    for_each_vector<T>(width, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      const Vec<T> scales = lanes.load(scale + i);
      Vec<T> for_scale = splat<T>(0);
      Vec<T> for_shift = splat<T>(0);
      for (int64_t row = begin; row < end; ++row) {
        const int64_t at = row * width + i;
        const Vec<T> factor = splat(scaling.factors[row]);
        const Vec<T> standard =
            hn::MulSub(hn::Sub(lanes.load(x + at), splat(pivots[row])), factor, splat(scaling.terms[row]));
        const Vec<T> arrived = lanes.load(g + at);
        for_scale = hn::MulAdd(arrived, standard, for_scale);
        for_shift = hn::Add(for_shift, arrived);
        const Vec<T> centred = hn::Sub(hn::Mul(arrived, scales), splat(means[row]));
        const Vec<T> slope = hn::Mul(hn::NegMulAdd(standard, splat(slopes[row]), centred), factor);
        if (for_x != nullptr) lanes.store(slope, for_x + at);
      }
      const auto add_to = [&](void* sums, Vec<T> sum) PLAIT_INLINE_LAMBDA {
        if (sums == nullptr) return;
        T* const to = static_cast<T*>(sums) + example * width + i;
        lanes.store(continues ? hn::Add(lanes.load(to), sum) : sum, to);
      };
      add_to(out.scale, for_scale);
      add_to(out.shift, for_shift);
    });
  }
}

void normalize_blocks(const NormRows& norm, const void* shift, void* y) {
  visit_real(norm.dtype, [&]<class T>(T) HWY_ATTR {
    const int64_t block = rows_in_block<T>(norm.width);
    for (int64_t first = norm.begin; first < norm.end; first += block) {
      normalize_block(norm, first, std::min(block, norm.end - first), static_cast<const T*>(shift), static_cast<T*>(y));
    }
  });
}

void differentiate_blocks(const NormRows& norm, const void* upstream, const NormGradients& gradients) {
  visit_real(norm.dtype, [&]<class T>(T) HWY_ATTR {
    const int64_t block = rows_in_block<T>(norm.width);
    for (int64_t first = norm.begin; first < norm.end; first += block) {
      differentiate_block(norm, first, std::min(block, norm.end - first), static_cast<const T*>(upstream), gradients);
    }
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(normalize_blocks);
HWY_EXPORT(differentiate_blocks);

}  // namespace

void row_norm_forward(const NormRows& rows, const void* shift, void* y) {
  HWY_DYNAMIC_DISPATCH(normalize_blocks)(rows, shift, y);
}

void row_norm_backward(const NormRows& rows, const void* upstream, const NormGradients& gradients) {
  HWY_DYNAMIC_DISPATCH(differentiate_blocks)(rows, upstream, gradients);
}

}  // namespace plait
#endif

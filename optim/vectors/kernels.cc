#include "plait/optim/vectors/kernels.h"

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/optim/vectors/kernels.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {
namespace {

using optim::Term;
using optim::UpdateFactors;

template <class T>
HWY_INLINE Vec<T> splat_as(double number) {
  return splat(static_cast<T>(number));
}

template <class T, size_t... Index>
void combine_few(T* out, const Term* terms, int64_t begin, int64_t count, std::index_sequence<Index...> /*terms*/) {
  const T* const from[] = {terms[Index].vector->data<T>() + begin...};
  const Vec<T> factors[] = {splat_as<T>(terms[Index].factor)...};
  for_each_vector<T>(count, [&](int64_t i, auto lanes) HWY_ATTR {
    Vec<T> sum = splat<T>(0);
    ((sum = hn::MulAdd(factors[Index], lanes.load(from[Index] + i), sum)), ...);
    lanes.store(sum, out + i);
  });
}

// A long sum is taken a few terms at a time, since the processor prefetches only so many streams at once.
template <class T>
void combine_typed(const Tensor& out, std::span<const Term> terms, int64_t begin, int64_t count) {
  T* const to = out.data<T>() + begin;
  size_t done = std::min<size_t>(terms.size(), 2);
  if (done == 1) combine_few(to, terms.data(), begin, count, std::make_index_sequence<1>());
  if (done == 2) combine_few(to, terms.data(), begin, count, std::make_index_sequence<2>());
  for (; done + 4 <= terms.size(); done += 4) {
    const Term round[] = {{1, &out}, terms[done], terms[done + 1], terms[done + 2], terms[done + 3]};
    combine_few(to, round, begin, count, std::make_index_sequence<5>());
  }
  for (; done < terms.size(); ++done) {
    const Term round[] = {{1, &out}, terms[done]};
    combine_few(to, round, begin, count, std::make_index_sequence<2>());
  }
}

template <class T>
HWY_INLINE Vec<double> load_as_doubles(const T* from) {
  const auto loaded = hn::LoadU(hn::Rebind<T, Tag<double>>(), from);
  if constexpr (std::is_same_v<T, float>) {
    return hn::PromoteTo(Tag<double>(), loaded);
  } else {
    return loaded;
  }
}

template <class T>
void add_typed_products(const T* a, const T* b, const T* c, const T* d, int64_t count, double* sums) {
  Vec<double> ac = splat(0.0);
  Vec<double> ad = ac;
  Vec<double> bc = ac;
  Vec<double> bd = ac;
  int64_t i = 0;
  for (; i + kLanes<double> <= count; i += kLanes<double>) {
    // A pass visits many vectors in turn, which is too many streams for the hardware prefetcher.
    __builtin_prefetch(a + i + tuning::kChunkElements, 0, 2);
    __builtin_prefetch(b + i + tuning::kChunkElements, 0, 2);
    const Vec<double> wide_a = load_as_doubles(a + i);
    const Vec<double> wide_b = load_as_doubles(b + i);
    const Vec<double> wide_c = load_as_doubles(c + i);
    const Vec<double> wide_d = load_as_doubles(d + i);
    ac = hn::MulAdd(wide_a, wide_c, ac);
    ad = hn::MulAdd(wide_a, wide_d, ad);
    bc = hn::MulAdd(wide_b, wide_c, bc);
    bd = hn::MulAdd(wide_b, wide_d, bd);
  }
  sums[0] += sum_of_lanes<double>(ac);
  sums[1] += sum_of_lanes<double>(ad);
  sums[2] += sum_of_lanes<double>(bc);
  sums[3] += sum_of_lanes<double>(bd);
  for (; i < count; ++i) {
    sums[0] += double{a[i]} * c[i];
    sums[1] += double{a[i]} * d[i];
    sums[2] += double{b[i]} * c[i];
    sums[3] += double{b[i]} * d[i];
  }
}

template <class T>
double typed_sum_of_squares(const T* elements, int64_t count) {
  // Two sums hide half of the latency of an addition.
  Vec<double> even = splat(0.0);
  Vec<double> odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes<double> <= count; i += 2 * kLanes<double>) {
    const Vec<double> first = load_as_doubles(elements + i);
    const Vec<double> second = load_as_doubles(elements + i + kLanes<double>);
    even = hn::MulAdd(first, first, even);
    odd = hn::MulAdd(second, second, odd);
  }
  double sum = sum_of_lanes<double>(hn::Add(even, odd));
  for (; i < count; ++i) sum += double{elements[i]} * elements[i];
  return sum;
}

// A formula gives a vector of new weights from the old ones, scaled by the decoupled decay, and their slopes. It also
// moves its moments, and passes any that could overflow to `check`.

template <class T, bool HasVelocity>
class SgdFormula {
 public:
  HWY_INLINE SgdFormula(const optim::SgdUpdate& update, const UpdateFactors& factors)
      : velocities_(HasVelocity ? update.velocity->data<T>() : nullptr),
        momentum_(splat_as<T>(update.momentum)),
        slope_in_velocity_(splat_as<T>(update.slope_in_velocity)),
        velocity_in_move_(splat_as<T>(update.velocity_in_move)),
        slope_in_move_(splat_as<T>(HasVelocity ? update.slope_in_move : factors.rate)) {}

  HWY_INLINE Vec<T> operator()(int64_t i, const auto& lanes, Vec<T> weight, Vec<T> slope, const auto& /*check*/) const {
    const Vec<T> moved = hn::NegMulAdd(slope_in_move_, slope, weight);
    if constexpr (!HasVelocity) return moved;
    const Vec<T> velocity = hn::MulAdd(momentum_, lanes.load(velocities_ + i), hn::Mul(slope_in_velocity_, slope));
    lanes.store(velocity, velocities_ + i);
    return hn::NegMulAdd(velocity_in_move_, velocity, moved);
  }

 private:
  T* velocities_;
  Vec<T> momentum_;
  Vec<T> slope_in_velocity_;
  Vec<T> velocity_in_move_;
  Vec<T> slope_in_move_;
};

template <class T>
class AdamFormula {
 public:
  HWY_INLINE AdamFormula(const optim::AdamUpdate& update, const UpdateFactors& factors)
      : means_(update.mean.data<T>()),
        squares_(update.mean_square.data<T>()),
        rate_(splat_as<T>(factors.rate / update.mean_correction)),
        square_scale_(splat_as<T>(update.square_scale)),
        mean_share_(splat_as<T>(1 - update.beta1)),
        square_share_(splat_as<T>(1 - update.beta2)),
        epsilon_(splat_as<T>(update.epsilon)) {}

  HWY_INLINE Vec<T> operator()(int64_t i, const auto& lanes, Vec<T> weight, Vec<T> slope, const auto& check) const {
    const Vec<T> old_mean = lanes.load(means_ + i);
    const Vec<T> old_square = lanes.load(squares_ + i);
    const Vec<T> mean = hn::MulAdd(mean_share_, hn::Sub(slope, old_mean), old_mean);
    const Vec<T> square = hn::MulAdd(square_share_, hn::MulSub(slope, slope, old_square), old_square);
    lanes.store(mean, means_ + i);
    lanes.store(square, squares_ + i);
    check(square);
    const Vec<T> denominator = hn::Add(hn::Sqrt(hn::Mul(square_scale_, square)), epsilon_);
    return hn::NegMulAdd(rate_, hn::Div(mean, denominator), weight);
  }

 private:
  T* means_;
  T* squares_;
  Vec<T> rate_;
  Vec<T> square_scale_;
  Vec<T> mean_share_;
  Vec<T> square_share_;
  Vec<T> epsilon_;
};

/// Updates the weights of a piece, and returns whether all numbers were good.
template <class T, class Formula, class Update>
bool update_weights(const Update& update, const UpdateFactors& factors, const GradientPiece& piece) {
  const Formula formula(update, factors);
  T* const weights = update.point.template data<T>();
  const Vec<T> decay = splat_as<T>(factors.weight_decay);
  const Vec<T> gradient_scale = splat_as<T>(factors.gradient_scale);
  const Vec<T> weight_scale = splat_as<T>(factors.weight_scale);
  const Vec<T> max_gradient = splat_as<T>(factors.max_gradient);
  bool all_usable = true;
  Vec<T> faults = splat<T>(0);

  // If other cores have read the old weights, the new ones go through a buffer, so that they can be stored without
  // fetching each cache line back first.
  alignas(kCacheLine) T buffer[tuning::kChunkElements];
  for (int64_t done = 0; done < piece.count; done += tuning::kChunkElements) {
    const int64_t begin = piece.begin + done;
    const int64_t count = std::min(tuning::kChunkElements, piece.count - done);
    const T* const gradients = static_cast<const T*>(piece.data) + done;
    T* const moved_weights = piece.is_shared ? buffer : weights + begin;
    for_each_vector<T>(count, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      // Zero times a number is zero for every finite number, and only for those.
      const auto check = [&](Vec<T> vector) PLAIT_INLINE_LAMBDA {
        faults = hn::MulAdd(lanes.or_else(vector, splat<T>(0)), splat<T>(0), faults);
      };
      Vec<T> gradient = hn::Mul(gradient_scale, lanes.load(gradients + i));
      const auto usable = hn::Le(hn::Abs(gradient), max_gradient);
      if (!hn::AllTrue(Tag<T>(), usable)) [[unlikely]] {
        gradient = hn::IfThenElseZero(usable, gradient);
        all_usable = false;
      }
      const Vec<T> weight = lanes.load(weights + begin + i);
      const Vec<T> moved =
          formula(begin + i, lanes, hn::Mul(weight_scale, weight), hn::MulAdd(decay, weight, gradient), check);
      lanes.store(moved, moved_weights + i);
      check(moved);
    });
    if (piece.is_shared) copy_for_other_cores(buffer, count * static_cast<int64_t>(sizeof(T)), weights + begin);
  }
  return all_usable && hn::AllTrue(Tag<T>(), hn::Eq(faults, splat<T>(0)));
}

}  // namespace

void combine_reals(const Tensor& out, std::span<const Term> terms, int64_t begin, int64_t count) {
  visit_real(out.dtype(), [&]<class T>(T) HWY_ATTR { combine_typed<T>(out, terms, begin, count); });
}

void add_real_products(const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d, int64_t begin, int64_t count,
                       double* sums) {
  visit_real(a.dtype(), [&]<class T>(T) HWY_ATTR {
    add_typed_products(a.data<T>() + begin, b.data<T>() + begin, c.data<T>() + begin, d.data<T>() + begin, count, sums);
  });
}

double sum_of_real_squares(const GradientPiece& piece, DType dtype) {
  return visit_real(
      dtype, [&]<class T>(T) HWY_ATTR { return typed_sum_of_squares(static_cast<const T*>(piece.data), piece.count); });
}

bool sgd_reals(const optim::SgdUpdate& update, const UpdateFactors& factors, const GradientPiece& piece) {
  return visit_real(update.point.dtype(), [&]<class T>(T) HWY_ATTR {
    return update.velocity != nullptr ? update_weights<T, SgdFormula<T, true>>(update, factors, piece)
                                      : update_weights<T, SgdFormula<T, false>>(update, factors, piece);
  });
}

bool adam_reals(const optim::AdamUpdate& update, const UpdateFactors& factors, const GradientPiece& piece) {
  return visit_real(update.point.dtype(),
                    [&]<class T>(T) HWY_ATTR { return update_weights<T, AdamFormula<T>>(update, factors, piece); });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::optim {
namespace {

HWY_EXPORT(combine_reals);
HWY_EXPORT(add_real_products);
HWY_EXPORT(sum_of_real_squares);
HWY_EXPORT(sgd_reals);
HWY_EXPORT(adam_reals);

}  // namespace

void combine(const Tensor& out, std::span<const Term> terms, int64_t begin, int64_t count) {
  HWY_DYNAMIC_DISPATCH(combine_reals)(out, terms, begin, count);
}

void add_products(const Tensor& a, const Tensor& b, const Tensor& c, const Tensor& d, int64_t begin, int64_t count,
                  double* sums) {
  HWY_DYNAMIC_DISPATCH(add_real_products)(a, b, c, d, begin, count, sums);
}

double sum_of_squares(const GradientPiece& piece, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(sum_of_real_squares)(piece, dtype);
}

bool apply_update(const SgdUpdate& update, const UpdateFactors& factors, const GradientPiece& piece) {
  return HWY_DYNAMIC_DISPATCH(sgd_reals)(update, factors, piece);
}

bool apply_update(const AdamUpdate& update, const UpdateFactors& factors, const GradientPiece& piece) {
  return HWY_DYNAMIC_DISPATCH(adam_reals)(update, factors, piece);
}

}  // namespace plait::optim
#endif

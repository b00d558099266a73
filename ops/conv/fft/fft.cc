#include "plait/ops/conv/fft/fft.h"

#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/conv/fft/fft.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

// Three symmetries leave 3/16 of the multiplications, which at these sizes is about what butterflies would need. The
// positions t and -t share their cosines and sines, up to a sign. So do the frequencies θ and π - θ, with a sign that
// depends on whether t is even. For an even t so do θ and π/2 - θ, with a sign that depends on whether t / 2 is.

/// Returns sum + x·cos θt, or sum + x·sin θt, for the frequency `k`. All but the vectors is known when compiling, and
/// few enough of the `cosines` occur that they stay in registers.
template <int Size, class T>
HWY_INLINE Vec<T> add_twiddled(Vec<T> sum, Vec<T> x, const T* cosines, int k, int t, bool sine) {
  const int angle = ((2 * k + 1) * t + (sine ? 3 * Size / 2 : 0)) % (2 * Size);
  const int mirrored = angle > Size ? 2 * Size - angle : angle;
  if (mirrored == Size / 2) return sum;
  return mirrored < Size / 2 ? hn::MulAdd(x, splat(cosines[mirrored]), sum)
                             : hn::NegMulAdd(x, splat(cosines[Size - mirrored]), sum);
}

// Each half of a line is a call of its own. Inlined, they would share more than the registers hold.

/// Computes one line's sums of cosines, or those of sines.
template <class T, int Size, bool Sine>
HWY_NOINLINE void forward_line(const T* HWY_RESTRICT cosines, const T* centre, int64_t stride, int64_t reach,
                               T* HWY_RESTRICT frequencies) {
  constexpr Whole<T> kLine;
  constexpr int kQuarter = Size / 4;
  Vec<T> sums[3][kQuarter];  // The odd positions are summed in the second row, and the others in the row t % 4.
  PLAIT_UNROLLED
  for (int k = 0; k < kQuarter; ++k) {
    sums[0][k] = Sine ? splat<T>(0) : kLine.load(centre);
    sums[1][k] = sums[2][k] = splat<T>(0);
  }
  PLAIT_UNROLLED
  for (int t = 1; t <= Size / 2; ++t) {
    if (t > reach) break;
    const Vec<T> after = kLine.load(centre + t * stride);
    const Vec<T> before = kLine.load(centre - t * stride);
    const Vec<T> pair = Sine ? hn::Sub(after, before) : hn::Add(after, before);
    const int row = t % 2 == 1 ? 1 : t % 4;
    PLAIT_UNROLLED
    for (int k = 0; k < kQuarter; ++k) {
      if (t % 2 == 1 || 2 * k < kQuarter) sums[row][k] = add_twiddled<Size>(sums[row][k], pair, cosines, k, t, Sine);
    }
  }
  PLAIT_UNROLLED
  for (int k = 0; k < kQuarter; ++k) {
    const int mirror = kQuarter - 1 - k;
    const Vec<T> kept = sums[Sine ? 2 : 0][k < mirror ? k : mirror];
    const Vec<T> flipped = sums[Sine ? 0 : 2][k < mirror ? k : mirror];
    const Vec<T> even = k == mirror ? kept : k < mirror ? hn::Add(kept, flipped) : hn::Sub(kept, flipped);
    const Vec<T> odd = sums[1][k];
    kLine.store(hn::Add(even, odd), frequencies + (2 * k + Sine) * kLanes<T>);
    kLine.store(Sine ? hn::Sub(odd, even) : hn::Sub(even, odd), frequencies + (Size - 2 - 2 * k + Sine) * kLanes<T>);
  }
}

/// Computes one line's even positions, or its odd ones.
template <class T, int Size, bool Odd>
HWY_NOINLINE void inverse_line(const T* HWY_RESTRICT cosines, T* HWY_RESTRICT centre, int64_t stride, int64_t reach,
                               const T* frequencies) {
  constexpr Whole<T> kLine;
  constexpr int kQuarter = Size / 4;
  Vec<T> folded[2][kQuarter];  // These are the coefficients of the cosines and of the sines.
  PLAIT_UNROLLED
  for (int i = 0; i < Size / 2; ++i) {
    const int sine = i % 2;
    const Vec<T> low = kLine.load(frequencies + i * kLanes<T>);
    const Vec<T> high = kLine.load(frequencies + (Size - 2 - i + 2 * sine) * kLanes<T>);
    folded[sine][i / 2] = sine == Odd ? hn::Add(low, high) : hn::Sub(low, high);
  }
  // For the even positions, the first half becomes sums of mirrored coefficients, and the second half differences.
  PLAIT_UNROLLED
  for (int i = 0; i < (Odd ? 0 : kQuarter / 2 * 2); ++i) {
    Vec<T>& low = folded[i % 2][i / 2];
    Vec<T>& high = folded[i % 2][kQuarter - 1 - i / 2];
    const Vec<T> difference = hn::Sub(low, high);
    low = hn::Add(low, high);
    high = difference;
  }
  PLAIT_UNROLLED
  for (int t = Odd; t <= Size / 2; t += 2) {
    if (t > reach) break;
    Vec<T> sums[2] = {splat<T>(0), splat<T>(0)};
    PLAIT_UNROLLED
    for (int i = 0; i < 2 * (Odd ? kQuarter : (kQuarter + 1) / 2); ++i) {
      const int sine = i % 2;
      const int k = i / 2;
      const Vec<T> coefficient = folded[sine][Odd || t / 2 % 2 == sine ? k : kQuarter - 1 - k];
      sums[sine] = add_twiddled<Size>(sums[sine], coefficient, cosines, k, t, sine == 1);
    }
    if (t > 0) kLine.store(hn::Add(sums[0], sums[1]), centre + t * stride);
    kLine.store(t > 0 ? hn::Sub(sums[0], sums[1]) : sums[0], centre - t * stride);
  }
}

template <class T, int Size, bool Forward>
void transform_lines(const T* cosines, const FftLines<T>& lines) {
  const auto [positions, stride, position_line_stride, reach, frequencies, frequency_line_stride, count] = lines;
  for (int64_t line = 0; line < count; ++line) {
    T* const centre = positions + line * position_line_stride + reach * stride;
    T* const spectrum = frequencies + line * frequency_line_stride;
    if constexpr (Forward) {
      forward_line<T, Size, false>(cosines, centre, stride, reach, spectrum);
      forward_line<T, Size, true>(cosines, centre, stride, reach, spectrum);
    } else {
      inverse_line<T, Size, false>(cosines, centre, stride, reach, spectrum);
      inverse_line<T, Size, true>(cosines, centre, stride, reach, spectrum);
    }
  }
}

template <class T, int Size = Fft<T>::kMinSize>
typename Fft<T>::Transform find_transform(int64_t size, bool forward) {
  if constexpr (Size < Fft<T>::kMaxSize) {
    if (size > Size) return find_transform<T, Size + Fft<T>::kSizeUnit>(size, forward);
  }
  return forward ? transform_lines<T, Size, true> : transform_lines<T, Size, false>;
}

auto float_transform(int64_t size, bool forward) { return find_transform<float>(size, forward); }
auto double_transform(int64_t size, bool forward) { return find_transform<double>(size, forward); }

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(float_transform);
HWY_EXPORT(double_transform);

auto transform_for(float /*type*/) { return HWY_DYNAMIC_DISPATCH(float_transform); }
auto transform_for(double /*type*/) { return HWY_DYNAMIC_DISPATCH(double_transform); }

}  // namespace

template <class T>
Fft<T>::Fft(int64_t size) : forward_(transform_for(T{})(size, true)), inverse_(transform_for(T{})(size, false)) {
  for (int64_t i = 0; i < size / 2; ++i) {
    cosines_[i] = static_cast<T>(std::cos(std::numbers::pi * static_cast<double>(i) / static_cast<double>(size)));
  }
}

template class Fft<float>;
template class Fft<double>;

}  // namespace plait
#endif

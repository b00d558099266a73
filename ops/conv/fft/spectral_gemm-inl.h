// This file multiplies two-dimensional spectra.
//
// The real transforms down and across give four sums for each vertical frequency θ and horizontal frequency φ: one for
// the cosine or the sine of each. They are turned into a *bin pair*, the two complex Fourier coefficients at (θ, φ) and
// (θ, -φ). A convolution of images is a product of their bins.
#if defined(PLAIT_OPS_CONV_FFT_SPECTRAL_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_FFT_SPECTRAL_GEMM_INL_H
#undef PLAIT_OPS_CONV_FFT_SPECTRAL_GEMM_INL_H
#else
#define PLAIT_OPS_CONV_FFT_SPECTRAL_GEMM_INL_H
#endif

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// A bin pair of vectors is four in a row: the real and the imaginary part of each bin.
template <class T>
inline constexpr int64_t kBinPairSize = 4 * kLanes<T>;

/// Makes bin pairs from two lines of `size` vectors, which hold the sums with φ's cosine and with its sine.
template <class T>
void make_bin_pairs(const T* lines, int64_t size, T real_factor, T imaginary_factor, T* pairs, int64_t stride) {
  constexpr Whole<T> kLine;
  for (int64_t bin = 0; bin < size; bin += 2, pairs += stride) {
    const Vec<T> cos_cos = kLine.load(lines + bin * kLanes<T>);
    const Vec<T> sin_cos = kLine.load(lines + (bin + 1) * kLanes<T>);
    const Vec<T> cos_sin = kLine.load(lines + (size + bin) * kLanes<T>);
    const Vec<T> sin_sin = kLine.load(lines + (size + bin + 1) * kLanes<T>);
    kLine.store(hn::Mul(hn::Sub(cos_cos, sin_sin), splat(real_factor)), pairs);
    kLine.store(hn::Mul(hn::Add(sin_cos, cos_sin), splat(imaginary_factor)), pairs + kLanes<T>);
    kLine.store(hn::Mul(hn::Add(cos_cos, sin_sin), splat(real_factor)), pairs + 2 * kLanes<T>);
    kLine.store(hn::Mul(hn::Sub(sin_cos, cos_sin), splat(imaginary_factor)), pairs + 3 * kLanes<T>);
  }
}

/// Does the same for `count` lines of `size` vectors, one for each sum over φ, in whose lanes θ's cosines and sines
/// take turns. Each φ gets two rows of `pairs`: their first bins, and their second ones.
template <class T>
void make_bin_pairs_in_lanes(const T* lines, int64_t count, int64_t size, T* pairs) {
  constexpr Whole<T> kLine;
  const int64_t row = count * kLanes<T>;
  for (int64_t line = 0; line < count; ++line) {
    for (int64_t bin = 0; bin < size; bin += 2) {
      const T* const cosines = lines + (line * size + bin) * kLanes<T>;
#if HWY_TARGET == HWY_SCALAR
      const Vec<T> turned = splat(line % 2 == 0 ? -cosines[1 + size] : cosines[1 - size]);
#else
      const Vec<T> signs = hn::OddEven(splat<T>(1), splat<T>(-1));
      const Vec<T> turned = hn::Mul(hn::Reverse2(Tag<T>(), kLine.load(cosines + kLanes<T>)), signs);
#endif
      kLine.store(hn::Add(kLine.load(cosines), turned), pairs + bin * row + line * kLanes<T>);
      kLine.store(hn::Sub(kLine.load(cosines), turned), pairs + (bin + 1) * row + line * kLanes<T>);
    }
  }
}

/// A matrix product at each θ of one φ: C = A · conjugate(B), where A's bins are scalars and B's are vectors.
template <class T>
struct SpectralGemm {
  int64_t size;  ///< The transform's height, which is twice the number of θs.
  int64_t k;

  const T* a;  ///< The first bins of all θs are adjacent.
  int64_t a_pair_stride;
  int64_t a_row_stride;
  int64_t a_column_stride;

  const T* b;  ///< The axes are [θ, k], as `make_bin_pairs` writes them.

  T* c;  ///< Each row gets two lines like those that `make_bin_pairs` reads, but multiplied by two.
  bool accumulate = false;
};

constexpr int kMaxSpectralRows = Isa::kRegisters >= 32 ? 6 : 2;

template <class T, int Rows, bool Accumulate>
void multiply_spectral_rows(const SpectralGemm<T>& product) {
  constexpr Whole<T> kLine;
  const auto [size, k, first_a, a_pair_stride, a_row_stride, a_column_stride, first_b, first_c, accumulate] = product;
  const T* b = first_b;
  for (int64_t bin = 0; bin < size; bin += 2) {
    Vec<T> sums[Rows][4];
    PLAIT_UNROLLED
    for (int i = 0; i < 4 * Rows; ++i) sums[i / 4][i % 4] = splat<T>(0);
    const T* a = first_a + bin;
    for (int64_t column = 0; column < k; ++column, a += a_column_stride) {
      PLAIT_UNROLLED
      for (int side = 0; side < 2; ++side, b += 2 * kLanes<T>) {
        const Vec<T> b_real = kLine.load(b);
        const Vec<T> b_imaginary = kLine.load(b + kLanes<T>);
        PLAIT_UNROLLED
        for (int r = 0; r < Rows; ++r) {
          const Vec<T> a_real = splat(a[r * a_row_stride + side * a_pair_stride]);
          const Vec<T> a_imaginary = splat(a[r * a_row_stride + side * a_pair_stride + 1]);
          Vec<T>& real = sums[r][2 * side];
          Vec<T>& imaginary = sums[r][2 * side + 1];
          real = hn::MulAdd(a_imaginary, b_imaginary, hn::MulAdd(a_real, b_real, real));
          imaginary = hn::NegMulAdd(a_real, b_imaginary, hn::MulAdd(a_imaginary, b_real, imaginary));
        }
      }
    }
    T* c = first_c + bin * kLanes<T>;
    const auto put = [](Vec<T> sum, T* to) PLAIT_INLINE_LAMBDA {
      Whole<T>().store(Accumulate ? hn::Add(sum, Whole<T>().load(to)) : sum, to);
    };
    PLAIT_UNROLLED
    for (int r = 0; r < Rows; ++r) {
      put(hn::Add(sums[r][0], sums[r][2]), c);
      put(hn::Add(sums[r][1], sums[r][3]), c + kLanes<T>);
      c += size * kLanes<T>;
      put(hn::Sub(sums[r][1], sums[r][3]), c);
      put(hn::Sub(sums[r][2], sums[r][0]), c + kLanes<T>);
      c += size * kLanes<T>;
    }
  }
}

template <class T, int Rows = kMaxSpectralRows>
void multiply_spectra(SpectralGemm<T> product, int64_t rows) {
  for (; rows >= Rows; rows -= Rows) {
    product.accumulate ? multiply_spectral_rows<T, Rows, true>(product)
                       : multiply_spectral_rows<T, Rows, false>(product);
    product.a += Rows * product.a_row_stride;
    product.c += Rows * 2 * product.size * kLanes<T>;
  }
  if constexpr (Rows > 1) {
    if (rows > 0) multiply_spectra<T, Rows - 1>(product, rows);
  }
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

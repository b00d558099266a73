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

/// Reads one θ's bin pair from two lines that are `line` elements apart, and hold the sums with φ's cosine and sine.
template <class T>
HWY_INLINE void load_bin_pair(const T* sums, int64_t line, Vec<T> (&pair)[4]) {
  constexpr Whole<T> kLine;
  const Vec<T> cos_cos = kLine.load(sums);
  const Vec<T> sin_cos = kLine.load(sums + kLanes<T>);
  const Vec<T> cos_sin = kLine.load(sums + line);
  const Vec<T> sin_sin = kLine.load(sums + line + kLanes<T>);
  pair[0] = hn::Sub(cos_cos, sin_sin);
  pair[1] = hn::Add(sin_cos, cos_sin);
  pair[2] = hn::Add(cos_cos, sin_sin);
  pair[3] = hn::Sub(sin_cos, cos_sin);
}

/// Makes bin pairs from two such lines of `size` vectors.
template <class T>
void make_bin_pairs(const T* lines, int64_t size, T real_factor, T imaginary_factor, T* pairs, int64_t stride) {
  for (int64_t bin = 0; bin < size; bin += 2, pairs += stride) {
    Vec<T> pair[4];
    load_bin_pair(lines + bin * kLanes<T>, size * kLanes<T>, pair);
    PLAIT_UNROLLED
    for (int i = 0; i < 4; ++i)
      Whole<T>().store(hn::Mul(pair[i], splat(i % 2 == 0 ? real_factor : imaginary_factor)), pairs + i * kLanes<T>);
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

/// How the right operand of a product is stored.
enum class SpectralForm : uint8_t {
  bin_pairs,  ///< The axes are [θ, k], as `make_bin_pairs` writes them.
  lines,      ///< Each k has two lines. That spares a pass over an operand that is used only once.
};

/// A matrix product at each θ of one φ: C = A · conjugate(B), where A's bins are scalars and B's are vectors.
template <class T>
struct SpectralGemm {
  int64_t size;  ///< The transform's height, which is twice the number of θs.
  int64_t k;

  const T* a;  ///< The first bins of all θs are adjacent.
  int64_t a_pair_stride;
  int64_t a_row_stride;
  int64_t a_column_stride;

  const T* b;  ///< See `SpectralForm`.

  T* c;                     ///< Each row gets two lines like those that `make_bin_pairs` reads, but multiplied by two.
  bool accumulate = false;  ///< Only a product by lines can add to C.
};

constexpr int kMaxSpectralRows = Isa::kRegisters >= 32 ? 6 : 2;

/// Hides an offset from the compiler, which would otherwise hold each of its sums with others in a register or on the
/// stack.
HWY_INLINE int64_t opaque(int64_t offset) {
  asm("" : "+r"(offset));
  return offset;
}

template <class T, SpectralForm Form, int Rows>
void multiply_spectral_rows(const SpectralGemm<T>& product) {
  constexpr Whole<T> kLine;
  const auto [size, k, first_a, a_pair_stride, a_row_stride, a_column_stride, first_b, first_c, accumulate] = product;
  const int64_t line = size * kLanes<T>;
  const T* a[Rows];
  PLAIT_UNROLLED
  for (int r = 0; r < Rows; ++r) a[r] = first_a + r * a_row_stride;
  const T* b = first_b;
  for (int64_t bin = 0; bin < size; bin += 2) {
    Vec<T> sums[Rows][4];
    if constexpr (Form == SpectralForm::lines) b = first_b + bin * kLanes<T>;
    const auto add_column = [&, pair_stride = a_pair_stride](int64_t offset, bool is_first) PLAIT_INLINE_LAMBDA {
      Vec<T> pair[4];
      if constexpr (Form == SpectralForm::lines) load_bin_pair(b, line, pair);
      PLAIT_UNROLLED
      for (int i = 0; i < 4; i += 2, offset += pair_stride) {
        const int64_t at = opaque(offset);
        const Vec<T> b_real = Form == SpectralForm::lines ? pair[i] : kLine.load(b + i * kLanes<T>);
        const Vec<T> b_imaginary = Form == SpectralForm::lines ? pair[i + 1] : kLine.load(b + (i + 1) * kLanes<T>);
        PLAIT_UNROLLED
        for (int r = 0; r < Rows; ++r) {
          const Vec<T> a_real = splat(a[r][at]);
          const Vec<T> a_imaginary = splat(a[r][at + 1]);
          Vec<T>& real = sums[r][i];
          Vec<T>& imaginary = sums[r][i + 1];
          real = is_first ? hn::Mul(a_real, b_real) : hn::MulAdd(a_real, b_real, real);
          imaginary = is_first ? hn::Mul(a_imaginary, b_real) : hn::MulAdd(a_imaginary, b_real, imaginary);
          real = hn::MulAdd(a_imaginary, b_imaginary, real);
          imaginary = hn::NegMulAdd(a_real, b_imaginary, imaginary);
        }
      }
      b += Form == SpectralForm::lines ? 2 * line : kBinPairSize<T>;
    };
    add_column(bin, true);
    for (int64_t column = 1; column < k; ++column) add_column(bin + column * a_column_stride, false);

    const bool adds = Form == SpectralForm::lines && accumulate;
    int64_t at = bin * kLanes<T>;
    const auto put = [&, c = first_c](Vec<T> cosine, Vec<T> sine) PLAIT_INLINE_LAMBDA {
      kLine.store(adds ? hn::Add(cosine, kLine.load(c + at)) : cosine, c + at);
      kLine.store(adds ? hn::Add(sine, kLine.load(c + at + kLanes<T>)) : sine, c + at + kLanes<T>);
      at = opaque(at + line);
    };
    PLAIT_UNROLLED
    for (int r = 0; r < Rows; ++r) {
      put(hn::Add(sums[r][0], sums[r][2]), hn::Add(sums[r][1], sums[r][3]));
      put(hn::Sub(sums[r][1], sums[r][3]), hn::Sub(sums[r][2], sums[r][0]));
    }
  }
}

template <SpectralForm Form, class T, int Rows = kMaxSpectralRows>
void multiply_spectra(SpectralGemm<T> product, int64_t rows) {
  for (; rows >= Rows; rows -= Rows) {
    multiply_spectral_rows<T, Form, Rows>(product);
    product.a += Rows * product.a_row_stride;
    product.c += Rows * 2 * product.size * kLanes<T>;
  }
  if constexpr (Rows > 1) {
    if (rows > 0) multiply_spectra<Form, T, Rows - 1>(product, rows);
  }
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

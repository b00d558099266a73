// The arithmetic on two-dimensional spectra.
//
// Transforming down and across gives four real sums for each two frequencies θ and φ: with the cosine or the sine of
// each. Those are turned into a *quad*: its two sides are the complex sums with exp i(θy + φx) and with exp i(θy - φx).
// Sliding filters over images multiplies quads.
#if defined(PLAIT_OPS_SPECTRUM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_SPECTRUM_INL_H
#undef PLAIT_OPS_SPECTRUM_INL_H
#else
#define PLAIT_OPS_SPECTRUM_INL_H
#endif

#include <array>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Makes quads of two lines of `size` vectors, which have φ's cosine and its sine. Each quad is four vectors in a row.
template <class T>
void make_quads(const T* lines, int64_t size, T real_factor, T imaginary_factor, T* quads, int64_t quad_step) {
  constexpr Whole<T> kLine;
  for (int64_t k = 0; k < size; k += 2, quads += quad_step) {
    const Vec<T> cos_cos = kLine.load(lines + k * kLanes<T>);
    const Vec<T> sin_cos = kLine.load(lines + (k + 1) * kLanes<T>);
    const Vec<T> cos_sin = kLine.load(lines + (size + k) * kLanes<T>);
    const Vec<T> sin_sin = kLine.load(lines + (size + k + 1) * kLanes<T>);
    kLine.store(hn::Mul(hn::Sub(cos_cos, sin_sin), splat(real_factor)), quads);
    kLine.store(hn::Mul(hn::Add(sin_cos, cos_sin), splat(imaginary_factor)), quads + kLanes<T>);
    kLine.store(hn::Mul(hn::Add(cos_cos, sin_sin), splat(real_factor)), quads + 2 * kLanes<T>);
    kLine.store(hn::Mul(hn::Sub(sin_cos, cos_sin), splat(imaginary_factor)), quads + 3 * kLanes<T>);
  }
}

/// The same for `count` lines of `size` vectors, one for each sum over φ, in whose lanes θ's cosines and sines take
/// turns. Each φ gets two rows of `quads`: their first sides, and their second ones.
template <class T>
void make_quads_in_lanes(const T* lines, int64_t count, int64_t size, T* quads) {
  constexpr Whole<T> kLine;
  const int64_t row = count * kLanes<T>;
  for (int64_t line = 0; line < count; ++line) {
    for (int64_t k = 0; k < size; k += 2) {
      const T* const cosines = lines + (line * size + k) * kLanes<T>;
#if HWY_TARGET == HWY_SCALAR
      const Vec<T> turned = splat(line % 2 == 0 ? -cosines[1 + size] : cosines[1 - size]);
#else
      const Vec<T> signs = hn::OddEven(splat<T>(1), splat<T>(-1));
      const Vec<T> turned = hn::Mul(hn::Reverse2(Tag<T>(), kLine.load(cosines + kLanes<T>)), signs);
#endif
      kLine.store(hn::Add(kLine.load(cosines), turned), quads + k * row + line * kLanes<T>);
      kLine.store(hn::Sub(kLine.load(cosines), turned), quads + (k + 1) * row + line * kLanes<T>);
    }
  }
}

/// A matrix product at each θ of one φ: C = A · conjugate(B), where A's quads are scalars and B's are vectors.
template <class T>
struct QuadProduct {
  int64_t size;  ///< Twice the number of θs.
  int64_t steps;

  const T* a;  ///< The θs' first sides side by side.
  int64_t a_side;
  int64_t a_row;
  int64_t a_step;

  const T* b;  ///< [θ, step], as `make_quads` writes them.

  T* c;  ///< For each row two lines, like those that `make_quads` reads, and twice as large as they would be.
  bool accumulate = false;
};

constexpr int kMaxQuadRows = Isa::kRegisters >= 32 ? 6 : 2;

template <class T, int Rows, bool Accumulate>
void multiply_quad_rows(const QuadProduct<T>& product) {
  constexpr Whole<T> kLine;
  const auto [size, steps, first_a, a_side, a_row, a_step, first_b, first_c, accumulate] = product;
  const T* b = first_b;
  for (int64_t k = 0; k < size; k += 2) {
    Vec<T> sums[Rows][4];
    PLAIT_UNROLLED
    for (int i = 0; i < 4 * Rows; ++i) sums[i / 4][i % 4] = splat<T>(0);
    const T* a = first_a + k;
    for (int64_t step = 0; step < steps; ++step, a += a_step) {
      PLAIT_UNROLLED
      for (int side = 0; side < 2; ++side, b += 2 * kLanes<T>) {
        const Vec<T> b_real = kLine.load(b);
        const Vec<T> b_imaginary = kLine.load(b + kLanes<T>);
        PLAIT_UNROLLED
        for (int r = 0; r < Rows; ++r) {
          const Vec<T> a_real = splat(a[r * a_row + side * a_side]);
          const Vec<T> a_imaginary = splat(a[r * a_row + side * a_side + 1]);
          Vec<T>& real = sums[r][2 * side];
          Vec<T>& imaginary = sums[r][2 * side + 1];
          real = hn::MulAdd(a_imaginary, b_imaginary, hn::MulAdd(a_real, b_real, real));
          imaginary = hn::NegMulAdd(a_real, b_imaginary, hn::MulAdd(a_imaginary, b_real, imaginary));
        }
      }
    }
    T* c = first_c + k * kLanes<T>;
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

template <class T, int Rows = kMaxQuadRows>
void multiply_quads(QuadProduct<T> product, int64_t rows) {
  for (; rows >= Rows; rows -= Rows) {
    product.accumulate ? multiply_quad_rows<T, Rows, true>(product) : multiply_quad_rows<T, Rows, false>(product);
    product.a += Rows * product.a_row;
    product.c += Rows * 2 * product.size * kLanes<T>;
  }
  if constexpr (Rows > 1) {
    if (rows > 0) multiply_quads<T, Rows - 1>(product, rows);
  }
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

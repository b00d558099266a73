#pragma once

#include <array>
#include <cstdint>

namespace plait {

/// Lines of whole vectors, in which each lane is a sequence of its own. Distances are in elements.
template <class T>
struct FftLines {
  T* positions;
  int64_t position_stride;
  int64_t position_line_stride;
  int64_t reach;
  T* frequencies;  ///< One line's frequencies are adjacent.
  int64_t frequency_line_stride;
  int64_t count;
};

/// A short fast Fourier transform (FFT) of real sequences, at the odd frequencies θ = π(2k + 1) / size. None of those
/// is its own conjugate, so all can be treated alike.
///
/// A line of positions runs from t = -reach to reach, where reach ≤ size / 2. A line of frequencies has `size` numbers:
/// for each θ, the sums of x(t)·cos θt and of x(t)·sin θt.
template <class T>
class Fft {
 public:
  static constexpr int64_t kSizeUnit = 4;
  static constexpr int64_t kMinSize = 8;
  static constexpr int64_t kMaxSize = 32;

  using Transform = void (*)(const T* cosines, const FftLines<T>& lines);

  explicit Fft(int64_t size);

  /// Computes the frequencies from the positions.
  void forward(const FftLines<T>& lines) const { forward_(cosines_.data(), lines); }

  /// Computes the positions from the frequencies, multiplied by size / 2. It is the transpose of `forward`.
  void inverse(const FftLines<T>& lines) const { inverse_(cosines_.data(), lines); }

 private:
  std::array<T, kMaxSize / 2> cosines_{};  // The twiddle factors: the cosines of the multiples of π / size.
  Transform forward_;
  Transform inverse_;
};

}  // namespace plait

#pragma once

#include <array>
#include <cstdint>

namespace plait {

/// Lines of whole vectors, in which each lane is a sequence of its own. Distances are in elements.
template <class T>
struct Lines {
  T* positions;
  int64_t position_step;
  int64_t position_line;  ///< From one line to the next.
  int64_t reach;
  T* frequencies;  ///< Those of one line lie side by side.
  int64_t frequency_line;
  int64_t count;
};

/// A short Fourier transform of real sequences, at the odd frequencies θ = π(2k + 1) / size. None of those is its own
/// conjugate, so all can be treated alike.
///
/// A line of positions runs from t = -reach to reach, where reach ≤ size / 2. A line of frequencies has `size` numbers:
/// for each θ, the sums of x(t)·cos θt and of x(t)·sin θt.
template <class T>
class Fourier {
 public:
  static constexpr int64_t kSizeUnit = 4;
  static constexpr int64_t kSmallest = 8;
  static constexpr int64_t kLargest = 32;

  using Transform = void (*)(const T* cosines, const Lines<T>& lines);

  explicit Fourier(int64_t size);

  /// From positions to frequencies.
  void forward(const Lines<T>& lines) const { forward_(cosines_.data(), lines); }

  /// The transpose of `forward`, and so its inverse but for a factor of size / 2.
  void backward(const Lines<T>& lines) const { backward_(cosines_.data(), lines); }

 private:
  std::array<T, kLargest / 2> cosines_{};  // Of the multiples of π / size.
  Transform forward_;
  Transform backward_;
};

}  // namespace plait

// This file defines the blocks that are transformed, and their energy, from which the FFT's error follows.
#if defined(PLAIT_OPS_CONV_FFT_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_CONV_FFT_BLOCK_INL_H
#undef PLAIT_OPS_CONV_FFT_BLOCK_INL_H
#else
#define PLAIT_OPS_CONV_FFT_BLOCK_INL_H
#endif

#include <limits>

#include "plait/graph/base/simd-inl.h"
#include "plait/ops/common/window.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// A rectangle of an array's positions, with some channels side by side at each.
template <class T>
struct Block {
  T* row(int64_t y) const { return first + y * row_stride; }

  T* first;
  Extent size;
  int64_t row_stride;
  int64_t stride;  ///< The distance between neighbouring positions in a row.
  int64_t channels;
};

/// Each lane's sum of squares. It is infinite or NaN long before a transform of the same numbers would overflow.
template <class T>
class Energy {
 public:
  /// Numbers whose energy is below this have squares that underflow, or soon will.
  static constexpr T kMin = std::numeric_limits<T>::min() * (1 << 26);

  HWY_INLINE Energy() : squares_(splat<T>(0)), bits_(splat<T>(0)) {}

  HWY_INLINE void add(Vec<T> numbers) {
    squares_ = hn::MulAdd(numbers, numbers, squares_);
    bits_ = hn::Or(bits_, numbers);
  }

  HWY_INLINE void add(const Energy& other) {
    squares_ = hn::Add(squares_, other.squares_);
    bits_ = hn::Or(bits_, other.bits_);
  }

  /// Each lane that has seen more than zeros gets `floor` added, so that underflow can only overstate its energy.
  HWY_INLINE Vec<T> total(T floor = kMin) const {
    const hn::RebindToUnsigned<Tag<T>> d;
    const auto all_zero = hn::RebindMask(Tag<T>(), hn::Eq(hn::BitCast(d, hn::Abs(bits_)), hn::Zero(d)));
    return hn::Add(squares_, hn::IfThenZeroElse(all_zero, splat(floor)));
  }

 private:
  Vec<T> squares_;
  Vec<T> bits_;
};

/// The energy of a block whose rows are contiguous, spread over the lanes.
template <class T>
HWY_INLINE Energy<T> energy_of(const Block<const T>& block) {
  Energy<T> energy;
  for (int64_t y = 0; y < block.size.height; ++y) {
    // Each row has a sum of its own, so that its additions need not wait for those of the row before.
    Energy<T> of_row;
    for_each_vector<T>(block.size.width * block.channels,
                       [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA { of_row.add(lanes.load(block.row(y) + i)); });
    energy.add(of_row);
  }
  return energy;
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

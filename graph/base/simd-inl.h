// This file holds what all Highway kernels share. Like highway.h, it is compiled once for each instruction set.
#if defined(PLAIT_GRAPH_BASE_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_GRAPH_BASE_SIMD_INL_H
#undef PLAIT_GRAPH_BASE_SIMD_INL_H
#else
#define PLAIT_GRAPH_BASE_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "plait/graph/base/loop.h"

/// Names a function that gives an elementwise op's Loops, in the version for the CPU that the program runs on.
#define PLAIT_LOOPS(function) [] { return HWY_DYNAMIC_DISPATCH(function)(); }

// An array of vectors stays in registers only if every loop over it is unrolled and every lambda that uses it inlined.
#define PLAIT_UNROLLED _Pragma("GCC unroll 32")
#define PLAIT_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// What kernels need to know about the instruction set for which they are being compiled.
struct Isa {
  static constexpr bool kAvx512 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;
  static constexpr bool kAvx2 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;  ///< AVX-512 includes it.
  static constexpr bool kNeon64 = HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON;

  /// The number of vector registers, which limits how many sums a kernel can hold.
  static constexpr int kRegisters = kAvx512 || kNeon64 ? 32 : 16;
  /// Whether a masked load or store leaves the memory of the other lanes untouched.
  static constexpr bool kMasksMemory = kAvx2;
  /// Whether a masked store is as fast as a plain one.
  static constexpr bool kFastMaskedStores = kAvx512;
  static constexpr bool kMinMaxGiveSecondOperandForNaN = kAvx2;
};

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <class T>
HWY_INLINE Vec<T> splat(T number) {
  return hn::Set(Tag<T>(), number);
}

template <class T>
HWY_INLINE T sum_of_lanes(Vec<T> vector) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), vector));
}

/// A bit for each lane that the mask selects.
template <class T>
HWY_INLINE uint32_t lane_bits(hn::Mask<Tag<T>> mask) {
  uint8_t bytes[8];
  const size_t stored = hn::StoreMaskBits(Tag<T>(), mask, bytes);
  return (stored > 1 ? uint32_t{bytes[1]} << 8 : 0) | bytes[0];
}

/// Reads and writes whole vectors.
template <class T>
struct Whole {
  HWY_INLINE Vec<T> load(const T* from) const { return hn::LoadU(Tag<T>(), from); }
  HWY_INLINE void store(Vec<T> vector, T* to) const { hn::StoreU(vector, Tag<T>(), to); }
  HWY_INLINE Vec<T> or_else(Vec<T> vector, Vec<T> /*filler*/) const { return vector; }
};

/// Reads and writes the first lanes of vectors, touching no memory beyond them. The other lanes read as zero.
template <class T>
class Partial {
 public:
  HWY_INLINE explicit Partial(int64_t count) : mask_(hn::FirstN(Tag<T>(), count)), count_(count) {}

  HWY_INLINE Vec<T> load(const T* from) const {
    if constexpr (Isa::kMasksMemory) return hn::MaskedLoad(mask_, Tag<T>(), from);
    if (count_ == kLanes<T>) return hn::LoadU(Tag<T>(), from);
    T lanes[kLanes<T>] = {};
    copy_lanes(from, lanes);
    return hn::LoadU(Tag<T>(), lanes);
  }

  HWY_INLINE void store(Vec<T> vector, T* to) const {
    if constexpr (Isa::kFastMaskedStores) return hn::BlendedStore(vector, mask_, Tag<T>(), to);
    if (count_ >= kLanes<T>) return hn::StoreU(vector, Tag<T>(), to);
    store_by_halves(Tag<T>(), vector, to);
  }

  /// Returns `vector` with `filler` in the lanes that are not in use.
  HWY_INLINE Vec<T> or_else(Vec<T> vector, Vec<T> filler) const { return hn::IfThenElse(mask_, vector, filler); }

 private:
  /// Stores a half, a quarter and so on, as the bits of the count say. AMD's masked stores of AVX2 are far slower.
  template <class D>
  HWY_INLINE void store_by_halves(D /*d*/, [[maybe_unused]] hn::Vec<D> vector, [[maybe_unused]] T* to) const {
#if HWY_TARGET != HWY_SCALAR
    constexpr int64_t kHalf = hn::MaxLanes(D()) / 2;
    if constexpr (kHalf > 0) {
      const hn::Half<D> half;
      auto rest = hn::LowerHalf(half, vector);
      if ((count_ & kHalf) != 0) {
        hn::StoreU(rest, half, to);
        rest = hn::UpperHalf(half, vector);
        to += kHalf;
      }
      store_by_halves(half, rest, to);
    }
#endif
  }

  /// A loop of fixed length is unrolled, whereas std::copy_n would call memmove and so spill every vector register.
  HWY_INLINE void copy_lanes(const T* from, T* to) const {
    PLAIT_UNROLLED
    for (int64_t i = 0; i < kLanes<T>; ++i) {
      if (i < count_) to[i] = from[i];
    }
  }

  hn::Mask<Tag<T>> mask_;
  int64_t count_;
};

/// Covers `count` elements with calls of `body(position, lanes)`, where `lanes` is a Whole or a Partial.
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) body(i, Whole<T>());
  if (i < count) body(i, Partial<T>(count - i));
}

template <class T, class Formula, size_t... Operand>
HWY_FLATTEN void apply_formula(const LoopOperand* operands, void* output, const LoopSize& size) {
  // A vector's store may alias anything, so the loops work on copies of their settings.
  const LoopOperand from[] = {operands[Operand]...};
  const auto [count, rows, stride] = size;
  for (int64_t row = 0; row < rows; ++row) {
    const T* const starts[] = {static_cast<const T*>(from[Operand].data) + row * from[Operand].row_stride...};
    T* const to = static_cast<T*>(output) + row * stride;
    for_each_vector<T>(count, [=](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(Formula()(Tag<T>(), lanes.load(starts[Operand] + (i & from[Operand].position_mask))...), to + i);
    });
  }
}

template <class Formula, size_t... Operand>
Loops loops_over(std::index_sequence<Operand...> /*operands*/) {
  return {apply_formula<float, Formula, Operand...>, apply_formula<double, Formula, Operand...>};
}

/// The loops of an elementwise op, from its formula: a lambda over a Highway tag and `Arity` vectors.
template <size_t Arity, class Formula>
Loops loops_of(Formula /*formula*/) {
  return loops_over<Formula>(std::make_index_sequence<Arity>());
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// The short chains of ops that a fused loop computes in registers. This file is compiled without contraction into fused
// multiply-adds, so that a chain rounds exactly as its ops do one by one.

#include <array>
#include <type_traits>

#include "plait/graph/compiler/compound_loop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/elementwise/compounds.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/elementwise/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {
namespace formulas {

/// The next operand of a compound loop.
struct X {
  static constexpr size_t kOperands = 1;

  static void describe(CompoundLoop& compound) { compound.formula.emplace_back(); }

  template <class D, class V>
  static HWY_INLINE V compute(D /*d*/, const V* operands) {
    return *operands;
  }
};

/// An op's formula, applied to the values of other terms.
template <class Formula, class... Terms>
struct Of {
  static constexpr size_t kOperands = (Terms::kOperands + ...);
  static_assert(kOperands <= CompoundLoop::kMaxOperands);

  static void describe(CompoundLoop& compound) {
    compound.formula.push_back(
        {find_op(Formula::kOp), sizeof...(Terms), std::is_same_v<Formula, Add> || std::is_same_v<Formula, Multiply>});
    (Terms::describe(compound), ...);
  }

  template <class D, class V>
  static HWY_INLINE V compute(D d, const V* operands) {
    return compute(d, operands, std::index_sequence_for<Terms...>());
  }

  template <class D, class V, size_t... Index>
  static HWY_INLINE V compute(D d, const V* operands, std::index_sequence<Index...> /*terms*/) {
    constexpr std::array kFirstOperands{operands_before(Index)...};
    return Formula()(d, Terms::compute(d, operands + std::get<Index>(kFirstOperands))...);
  }

  static constexpr size_t operands_before(size_t term) {
    constexpr size_t kCounts[] = {Terms::kOperands...};
    size_t count = 0;
    for (size_t earlier = 0; earlier < term; ++earlier) count += kCounts[earlier];
    return count;
  }

  template <class D, class... V>
  HWY_INLINE hn::Vec<D> operator()(D d, V... vectors) const {
    const hn::Vec<D> operands[] = {vectors...};
    return compute(d, operands);
  }
};

template <class... Chains>
std::vector<CompoundLoop> compounds_of() {
  std::vector<CompoundLoop> compounds;
  (Chains::describe(compounds.emplace_back(CompoundLoop{.loops = loops_of<Chains::kOperands>(Chains())})), ...);
  return compounds;
}

std::vector<CompoundLoop> all_compounds() {
  using Sum = Of<Add, X, X>;
  using Difference = Of<Subtract, X, X>;
  using Product = Of<Multiply, X, X>;
  using TripleProduct = Of<Multiply, Product, X>;
  using MultiplyAdd = Of<Add, Product, X>;
  using Slope = Of<TanhBackward, X, X>;
  using Curvature = Of<TanhCurvature, X, X, X>;
  using Holds = Of<LessEqual, X, X>;
  // Of the chains that end in the same op, the longer ones come first.
  return compounds_of<
      // These are sums and products.
      Of<Add, Slope, Curvature>, Of<Add, Curvature, Curvature>, Of<Add, Curvature, X>, Of<Add, Slope, X>,
      Of<Add, Of<Multiply, Difference, X>, Product>, Of<Add, Product, Product>, Of<Add, TripleProduct, X>,
      Of<Add, Of<Multiply, Difference, X>, X>, MultiplyAdd, Of<Add, Sum, X>, Of<Subtract, Product, X>,
      Of<Subtract, X, Product>, Of<Multiply, TripleProduct, X>, TripleProduct, Of<Multiply, Sum, X>,
      Of<Multiply, Difference, X>, Of<Square, Difference>,
      // These are activations and their gradients.
      Of<Relu, MultiplyAdd>, Of<Relu, Sum>, Of<Sigmoid, Sum>, Of<Tanh, MultiplyAdd>, Of<Tanh, Sum>,
      Of<ReluBackward, Sum, X>, Of<SigmoidBackward, Product, X>, Of<TanhBackward, Product, X>, Of<TanhBackward, Sum, X>,
      // These are a clip and its gradient.
      Of<Minimum, Of<Maximum, X, X>, X>, Of<Where, Holds, Of<Where, Holds, X, X>, X>>();
}

}  // namespace formulas

std::vector<CompoundLoop> list_compounds() { return formulas::all_compounds(); }

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(list_compounds);

const CompoundLoops kCompounds([] { return HWY_DYNAMIC_DISPATCH(list_compounds)(); });

}  // namespace
}  // namespace plait
#endif

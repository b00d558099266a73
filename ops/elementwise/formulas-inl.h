// This file has the formulas of the ops that compound loops are made of. Each is named after its op.
#if defined(PLAIT_OPS_ELEMENTWISE_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_OPS_ELEMENTWISE_FORMULAS_INL_H
#undef PLAIT_OPS_ELEMENTWISE_FORMULAS_INL_H
#else
#define PLAIT_OPS_ELEMENTWISE_FORMULAS_INL_H
#endif

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE::formulas {

struct Add {
  static constexpr const char* kOp = "add";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return hn::Add(a, b); }
};

struct Subtract {
  static constexpr const char* kOp = "subtract";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return hn::Sub(a, b); }
};

struct Multiply {
  static constexpr const char* kOp = "multiply";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return hn::Mul(a, b); }
};

struct Square {
  static constexpr const char* kOp = "square";
  HWY_INLINE auto operator()(auto /*d*/, auto x) const { return hn::Mul(x, x); }
};

struct Minimum {
  static constexpr const char* kOp = "minimum";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return keeping_nan(b, at_most(a, b)); }
};

struct Maximum {
  static constexpr const char* kOp = "maximum";
  HWY_INLINE auto operator()(auto /*d*/, auto a, auto b) const { return keeping_nan(b, at_least(a, b)); }
};

struct LessEqual {
  static constexpr const char* kOp = "less_equal";
  HWY_INLINE auto operator()(auto d, auto a, auto b) const { return hn::IfThenElseZero(hn::Le(a, b), hn::Set(d, 1)); }
};

struct Where {
  static constexpr const char* kOp = "where";
  HWY_INLINE auto operator()(auto d, auto condition, auto a, auto b) const {
    return hn::IfThenElse(hn::Eq(condition, hn::Zero(d)), b, a);
  }
};

struct Relu {
  static constexpr const char* kOp = "relu";
  HWY_INLINE auto operator()(auto d, auto x) const { return at_least(x, hn::Zero(d)); }
};

struct ReluBackward {
  static constexpr const char* kOp = "relu_backward";
  HWY_INLINE auto operator()(auto d, auto g, auto y) const { return hn::IfThenZeroElse(hn::Le(y, hn::Zero(d)), g); }
};

struct SigmoidBackward {
  static constexpr const char* kOp = "sigmoid_backward";
  HWY_INLINE auto operator()(auto /*d*/, auto g, auto y) const { return hn::Mul(g, hn::NegMulAdd(y, y, y)); }
};

struct TanhBackward {
  static constexpr const char* kOp = "tanh_backward";
  HWY_INLINE auto operator()(auto d, auto g, auto y) const { return hn::Mul(g, hn::NegMulAdd(y, y, hn::Set(d, 1))); }
};

struct TanhCurvature {
  static constexpr const char* kOp = "tanh_curvature";
  HWY_INLINE auto operator()(auto d, auto a, auto b, auto y) const {
    return hn::Mul(hn::Mul(a, b), hn::Mul(y, hn::Set(d, -2)));
  }
};

}  // namespace plait::HWY_NAMESPACE::formulas
HWY_AFTER_NAMESPACE();

#endif

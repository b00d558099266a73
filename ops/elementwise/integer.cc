#include "plait/ops/elementwise/integer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/op.h"
#include "plait/ops/common/axis.h"

namespace plait {
namespace {

// Signed overflow is undefined in C++, and these built-ins wrap around instead.

int64_t wrapping_add(int64_t a, int64_t b) {
  __builtin_add_overflow(a, b, &a);
  return a;
}

int64_t wrapping_subtract(int64_t a, int64_t b) {
  __builtin_sub_overflow(a, b, &a);
  return a;
}

int64_t wrapping_multiply(int64_t a, int64_t b) {
  __builtin_mul_overflow(a, b, &a);
  return a;
}

int64_t truncating_divide(int64_t a, int64_t b) {
  if (b == 0) fail("the integer ", a, " is divided by 0");
  // The processor traps when it divides the smallest integer by -1.
  return b == -1 ? wrapping_subtract(0, a) : a / b;
}

int64_t floor_modulo(int64_t a, int64_t b) {
  const int64_t remainder = wrapping_subtract(a, wrapping_multiply(truncating_divide(a, b), b));
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

int64_t exact_power(int64_t base, int64_t exponent) {
  if (exponent == 0) return 1;
  if (base == 1 || base == -1) return exponent % 2 == 0 ? 1 : base;
  if (exponent < 0) return truncating_divide(1, base);
  int64_t power = base;
  // The loop overflows within 63 rounds, so a huge exponent takes no longer.
  for (int64_t i = 1; i < exponent && base != 0; ++i) {
    if (__builtin_mul_overflow(power, base, &power)) fail(base, " to the power of ", exponent, " exceeds 64 bits");
  }
  return power;
}

/// The functions in the order of `IntegerFunction`.
constexpr auto kIntegerFunctions = std::to_array<int64_t (*)(int64_t, int64_t)>({
    wrapping_add,
    wrapping_subtract,
    wrapping_multiply,
    truncating_divide,
    floor_modulo,
    exact_power,
    [](int64_t a, int64_t b) { return std::min(a, b); },
    [](int64_t a, int64_t b) { return std::max(a, b); },
    [](int64_t a, int64_t b) { return static_cast<int64_t>(a == b); },
    [](int64_t a, int64_t b) { return static_cast<int64_t>(a < b); },
    [](int64_t a, int64_t b) { return static_cast<int64_t>(a <= b); },
});

/// The strides of an operand along the axes of a result of rank `rank`. An axis that is broadcast has stride 0.
std::array<int64_t, kMaxAxes> broadcast_strides(const Shape& operand, int rank, int64_t rows) {
  const auto dense = dense_strides(operand, rows);
  std::array<int64_t, kMaxAxes> strides{};
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand[axis] != Dim(1)) strides[rank - operand.rank() + axis] = dense[axis];
  }
  return strides;
}

class IntegerBinary : public Op {
 public:
  IntegerBinary() : Op("integer_binary") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(2);
    const auto function = application.attributes.get<int64_t>("function");
    if (function < 0 || function >= std::ssize(kIntegerFunctions)) fail("there is no function ", function);
    const Value& a = application.inputs[0];
    const Value& b = application.inputs[1];
    if (a.type().kind != Kind::integer || b.type().kind != Kind::integer) fail(a, " and ", b, " must both be integers");
    const std::optional<Shape> shape = broadcast(a.shape(), b.shape());
    if (!shape) fail(a, " and ", b, " do not broadcast");
    return {*shape, Kind::integer};
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    return {.run = [function = kIntegerFunctions.at(spec.node.attributes().get<int64_t>("function")),
                    a = spec.node.input(0).shape(), b = spec.node.input(1).shape(),
                    shape = spec.node.shape()](const Call& call) {
      const auto a_strides = broadcast_strides(a, shape.rank(), call.rows);
      const auto b_strides = broadcast_strides(b, shape.rank(), call.rows);
      LoopNest nest;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        nest.push({shape[axis].at(call.rows), a_strides[axis], b_strides[axis]});
      }
      auto* output = call.out<int64_t>();
      nest.for_each([&](int64_t in_a, int64_t in_b) {
        *output++ = function(call.in<int64_t>(0)[in_a], call.in<int64_t>(1)[in_b]);
      });
    }};
  }
};

const IntegerBinary kIntegerBinary;

class CheckedInteger : public Op {
 public:
  CheckedInteger() : Op("checked_integer") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    for (const char* name : {"min", "max", "truncate"}) application.attributes.get<int64_t>(name);
    return {application.inputs[0].shape(), Kind::integer};
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    const Attributes& attributes = spec.node.attributes();
    const Conversion conversion{attributes.get<int64_t>("min"), attributes.get<int64_t>("max"),
                                attributes.flag("truncate"),
                                attributes.contains("refusal") ? attributes.get<std::string>("refusal") : ""};
    return visit(spec.node.input(0).type().dtype(spec.precision), [&]<class T>(T) {
      return Kernel{.run = [conversion, shape = spec.node.shape()](const Call& call) {
        std::transform(call.in<T>(0), call.in<T>(0) + shape.count(call.rows), call.out<int64_t>(),
                       std::cref(conversion));
      }};
    });
  }

 private:
  struct Conversion {
    int64_t min;
    int64_t max;
    bool truncates;
    std::string refusal;

    template <class T>
    int64_t operator()(T x) const {
      bool fits = true;
      if constexpr (std::is_floating_point_v<T>) fits = x >= -0x1p63 && x < 0x1p63 && (truncates || x == std::trunc(x));
      const int64_t integer = fits ? static_cast<int64_t>(x) : 0;
      if (fits && integer >= min && integer <= max) return integer;
      fail(refusal.empty() ? text(+x, " is not an integer from ", min, " to ", max) : refusal);
    }
  };
};

const CheckedInteger kCheckedInteger;

}  // namespace

Value integer_binary(IntegerFunction function, const Arg& a, const Value& b) {
  return apply(kIntegerBinary, a, {b}, {{"function", static_cast<int64_t>(function)}});
}

Value checked_integer(const Arg& x, int64_t min, int64_t max, Fractions fractions, const std::string& refusal) {
  const int64_t truncate = fractions == Fractions::truncated ? 1 : 0;
  Attributes attributes{{"min", min}, {"max", max}, {"truncate", truncate}};
  if (!refusal.empty()) attributes.emplace("refusal", refusal);
  return apply(kCheckedInteger, x, {}, std::move(attributes));
}

}  // namespace plait

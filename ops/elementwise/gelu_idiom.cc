// Recognizes GELU in the arithmetic that exporters write it with: x · (1 + erf(x / √2)) / 2, multiplied in any order.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "plait/graph/idiom.h"
#include "plait/ops/common/patterns.h"
#include "plait/ops/elementwise/activations.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/exponential.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

Value before_reshapes(Value x) {
  while (x.is(reshape_op())) x = x.input(0);
  return x;
}

/// The two factors of a product in which only a number is broadcast, or else none.
std::vector<Value> whole_factors(const Value& node) {
  if (!node.is(multiply_op())) return {};
  std::vector<Value> factors;
  for (const Value& x : node.inputs()) {
    if (x.shape() != node.shape() && (x.shape().batched() || x.shape().count() > 1)) return {};
    factors.push_back(before_reshapes(x));
  }
  return factors;
}

/// Whether a constant is `exact`, or what a file in float32 holds for it.
bool stands_for(std::optional<double> constant, double exact) {
  return constant && (std::abs(*constant - exact) <= 0x1p-52 * exact || *constant == static_cast<float>(exact));
}

/// The x for which `node` is 1 + erf(x / √2), or an empty Value.
Value under_shifted_erf(const Value& node) {
  const auto is_erf = [](const Value& term) { return before_reshapes(term).is(erf_op()); };
  if (!node.is(add_op()) || std::ranges::none_of(node.inputs(), is_erf)) return {};
  const auto sum = with_number(node, add_op());
  if (!sum || sum->second != 1 || !is_erf(sum->first)) return {};
  const Value argument = before_reshapes(before_reshapes(sum->first).input(0));
  if (argument.is(divide_op()) && stands_for(known_number(argument.input(1)), std::numbers::sqrt2)) {
    return before_reshapes(argument.input(0));
  }
  const auto product = with_number(argument, multiply_op());
  return product && stands_for(product->second, std::numbers::sqrt2 / 2) ? before_reshapes(product->first) : Value();
}

Value recognize_gelu(const Value& node, Idiom::Operands operand) {
  const std::vector<Value> sides = whole_factors(node);
  for (size_t side = 0; side < sides.size(); ++side) {
    std::vector<Value> factors = whole_factors(sides[side]);
    if (factors.empty()) continue;
    factors.push_back(sides[1 - side]);
    for (size_t i = 0; i < 3; ++i) {
      const Value x = under_shifted_erf(factors[i]);
      if (!x || x.shape().count() != node.shape().count()) continue;
      const Value& next = factors[(i + 1) % 3];
      const Value& last = factors[(i + 2) % 3];
      if ((next == x || last == x) && known_number(next == x ? last : next) == 0.5) {
        return reshape(gelu(operand(x)), node.shape());
      }
    }
  }
  return {};
}

const Idiom kGeluIdiom = Idiom::of<recognize_gelu>("recognize-gelu");

}  // namespace
}  // namespace plait

// Recognizes layer norm and RMS norm in the arithmetic that users and older exporters write them with.

#include <cmath>

#include "plait/graph/idiom.h"
#include "plait/ops/common/patterns.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/exponential.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/norm/row_norm.h"

namespace plait {
namespace {

// Each of these functions gives the x for which its argument is the formula in its name, or else an empty Value.

Value under_row_mean(const Value& node) {
  if (!node.is(divide_op()) || !node.input(0).is(sum_to_op())) return {};
  const Value x = node.input(0).input(0);
  if (x.rank() == 0 || x.shape().back().batched) return {};
  Shape kept = x.shape();
  kept.back() = 1;
  const bool fits = node.shape() == kept && node.input(0).shape() == kept;
  return fits && known_number(node.input(1)) == static_cast<double>(x.shape().fixed(-1)) ? x : Value();
}

Value under_centring(const Value& node) {
  return node.is(subtract_op()) && under_row_mean(node.input(1)) == node.input(0) ? node.input(0) : Value();
}

Value under_power(const Value& node, double exponent) {
  const bool fits = node.is(pow_op()) && node.shape() == node.input(0).shape();
  return fits && known_number(node.input(1)) == exponent ? node.input(0) : Value();
}

Value under_square(const Value& node) {
  const bool is_product = node.is(square_op()) || (node.is(multiply_op()) && node.input(0) == node.input(1));
  return is_product ? node.input(0) : under_power(node, 2);
}

Value under_root(const Value& node) { return node.is(sqrt_op()) ? node.input(0) : under_power(node, 0.5); }

Value under_inverse_root(const Value& node) {
  if (!node.is(divide_op())) return under_power(node, -0.5);
  const Value x = node.shape() == node.input(1).shape() ? under_root(node.input(1)) : Value();
  return x && known_number(node.input(0)) == 1.0 ? x : Value();
}

struct WrittenNorm {
  Value x;
  bool centred = false;
  double epsilon = 0;
  Value scale;
  Value shift;
};

/// Reads deviations / sqrt(radicand).
std::optional<WrittenNorm> as_quotient(const Value& deviations, const Value& radicand) {
  const auto sum = radicand ? with_number(radicand, add_op()) : std::nullopt;
  if (!sum || !(sum->second >= 0 && std::isfinite(sum->second))) return std::nullopt;
  const Value squares = under_row_mean(sum->first);
  const Value squared = squares ? under_square(squares) : Value();
  if (!squared) return std::nullopt;
  WrittenNorm norm{.x = deviations, .epsilon = sum->second};
  // The deviations may be written twice, and may be centred twice.
  if (squared != deviations && (!under_centring(squared) || under_centring(squared) != under_centring(deviations))) {
    return std::nullopt;
  }
  for (; under_centring(norm.x); norm.centred = true) norm.x = under_centring(norm.x);
  return norm;
}

std::optional<WrittenNorm> as_standardized(const Value& node) {
  if (node.is(divide_op())) return as_quotient(node.input(0), under_root(node.input(1)));
  if (!node.is(multiply_op())) return std::nullopt;
  const size_t side = node.input(0).shape() == node.shape() ? 0 : 1;
  return as_quotient(node.input(side), under_inverse_root(node.input(1 - side)));
}

/// Reads `op(inner, vector)` in either order, where the vector has one element for each feature, and sets `member` to
/// it.
std::optional<WrittenNorm> with_vector(const Value& node, const Op& op,
                                       std::optional<WrittenNorm> (*read_inner)(const Value&),
                                       Value WrittenNorm::*member) {
  if (!node.is(op)) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const Value vector = node.input(1 - side);
    const Shape& shape = vector.shape();
    if (shape.empty() || shape.batched() || shape.back() != node.shape().back() ||
        shape.count() != shape.back().factor || node.input(side).shape() != node.shape()) {
      continue;
    }
    if (std::optional<WrittenNorm> norm = read_inner(node.input(side))) {
      (*norm).*member = vector;
      return norm;
    }
  }
  return std::nullopt;
}

std::optional<WrittenNorm> as_scaled(const Value& node) {
  const std::optional<WrittenNorm> norm = with_vector(node, multiply_op(), as_standardized, &WrittenNorm::scale);
  return norm ? norm : as_standardized(node);
}

Value recognize_row_norm(const Value& node, Idiom::Operands operand) {
  std::optional<WrittenNorm> norm = with_vector(node, add_op(), as_scaled, &WrittenNorm::shift);
  if (!norm) norm = as_scaled(node);
  if (!norm || (norm->shift && !norm->centred)) return {};
  const Value x = operand(norm->x);
  const Shape features{x.shape().back()};
  const auto vector = [&](const Value& given, double otherwise) {
    return given ? reshape(operand(given), features) : broadcast_to(x.graph().constant(otherwise), features);
  };
  return normalize_rows(x, vector(norm->scale, 1), norm->centred ? vector(norm->shift, 0) : Value(), norm->epsilon);
}

const Idiom kRowNormIdiom = Idiom::of<recognize_row_norm>("recognize-row-norm");

}  // namespace
}  // namespace plait

#include "plait/frontends/onnx/import/arithmetic.h"

#include "plait/frontends/onnx/import/lazy_layout.h"
#include "plait/ops/ops.h"

namespace plait::onnx_files {
namespace {

Value combine_reals(Operation operation, const Value& a, const Value& b) {
  switch (operation) {
    case Operation::add:
      return a + b;
    case Operation::subtract:
      return a - b;
    case Operation::multiply:
      return a * b;
    case Operation::divide:
      return a / b;
    case Operation::power:
      return pow(a, b);
    case Operation::minimum:
      return minimum(a, b);
    case Operation::maximum:
      return maximum(a, b);
    case Operation::equal:
      return equal(a, b);
    case Operation::less:
      return a < b;
    case Operation::less_equal:
      return a <= b;
    case Operation::modulo:
      break;
  }
  fail("floats need fmod = 1");
}

}  // namespace

Value as_real(const Value& x) {
  return is_integer(x) ? elementwise({x}, [](const Values& v) { return to_real(v[0]); }) : x;
}

Value number_like(const Value& like, int64_t number) {
  return like.graph().constant(Tensor::of<int64_t>({}, {number}).to(like.type().dtype(DType::float64)));
}

Value combine(Operation operation, const Value& a, const Value& b) {
  if (is_integer(a) != is_integer(b)) fail(a, " and ", b, " must both be floats or both be integers");
  return elementwise({a, b}, [&](const Values& v) {
    return is_integer(a) ? integer_binary(operation, v[0], v[1]) : combine_reals(operation, v[0], v[1]);
  });
}

Value combine(Operation operation, const Value& a, int64_t b) { return combine(operation, a, number_like(a, b)); }

Value negated(const Value& x) {
  if (is_integer(x)) return combine(Operation::multiply, x, -1);
  return elementwise({x}, [](const Values& v) { return -v[0]; });
}

Value absolute_value(const Value& x) {
  if (is_integer(x)) return combine(Operation::maximum, x, negated(x));
  return elementwise({x}, [](const Values& v) { return abs(v[0]); });
}

Value reduce_by_halves(Operation operation, const Value& x, const Dims& axes) {
  Value rest = x;
  for (const int64_t axis : axes) {
    if (x.shape()[axis].batched) fail("products and integers cannot be reduced along the batch axis");
    for (int64_t size = x.shape().fixed(axis); size > 1; size -= size / 2) {
      const int64_t half = size / 2;
      const Value first_half = slice(rest, axis, 0, half);
      const Value pairs = combine(operation, first_half, slice(rest, axis, half, 2 * half));
      rest = size % 2 == 0 ? pairs : concat({pairs, slice(rest, axis, 2 * half)}, axis);
    }
  }
  return rest;
}

Value wrapped(const Value& x, ElementType type) {
  const ElementTraits& traits = traits_of(type);
  if (!is_integer(x) || type == ElementType::int64) return x;
  // A uint64 from 2⁶³ on would look negative, so it fails the run.
  if (type == ElementType::uint64) return checked_integer(x, traits.min, traits.max);
  const int64_t period = traits.max - traits.min + 1;
  if (traits.min == 0) return combine(Operation::modulo, x, period);
  const Value from_zero = combine(Operation::modulo, combine(Operation::subtract, x, traits.min), period);
  return combine(Operation::add, from_zero, traits.min);
}

Value cast(const Value& x, ElementType from, ElementType to) {
  const ElementTraits& target = traits_of(to);
  if (from == to) return x;
  if (to == ElementType::boolean) return elementwise({as_real(x)}, [](const Values& v) { return not_equal(v[0], 0); });
  if (target.kind == Kind::real) return as_real(x);
  if (is_integer(x)) return traits_of(from).min >= target.min && traits_of(from).max <= target.max ? x : wrapped(x, to);
  return elementwise(
      {x}, [&](const Values& v) { return checked_integer(v[0], target.min, target.max, Fractions::truncated); });
}

}  // namespace plait::onnx_files

#include "plait/models/sparse_coding.h"

#include <cmath>

#include "plait/ops/ops.h"

namespace plait {

SparseCoding sparse_coding(const Arg& x, const SparseCodingOptions& options) {
  const Composite scope("sparse_coding", x);
  Graph graph = x.graph();
  const Value rows = flatten(x);
  const Value basis = graph.parameter("basis", {options.bases, rows.shape()[1]}, init::uniform(0, 1));
  const Value codes = graph.parameter("codes", {batch, options.bases}, init::zeros);
  const Value y = matmul(codes, basis);
  const Value energy = options.neighbourhood > 1 ? torus_sum(square(codes), options.neighbourhood) : square(codes);
  const Value sparsity = sum(sqrt(energy + options.epsilon));
  return {basis, codes, y,
          2 * squared_error(y, rows) + options.sparsity_weight * sparsity + 2 * options.decay * l2(basis)};
}

Value projected_codes(const Arg& x, const Value& basis) {
  const Composite scope("projected_codes", x);
  constexpr double kMinLength = 1e-20;  // A basis vector that has died away must not divide by zero.
  return matmul(flatten(x), basis, {.transpose_b = true}) / (sum(square(basis), {1}) + kMinLength);
}

Value torus_sum(const Arg& x, int64_t neighbourhood) {
  const Composite scope("torus_sum", x);
  const int64_t count = x.shape().fixed(-1);
  const int64_t side = std::llround(std::sqrt(static_cast<double>(count)));
  if (side * side != count) scope.fail(count, " elements do not fill a square");
  if (neighbourhood > side) scope.fail("a neighbourhood of ", neighbourhood, " is wider than the torus, of ", side);
  const Value torus = reshape(x, {x.shape()[0], side, side});
  const int64_t first = -(neighbourhood / 2);
  return flatten(cyclic_sum(cyclic_sum(torus, 1, first, neighbourhood), 2, first, neighbourhood));
}

}  // namespace plait

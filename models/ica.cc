#include "plait/models/ica.h"

#include <cmath>

#include "plait/models/orthonormal.h"
#include "plait/ops/ops.h"

namespace plait {

Ica ica(const Arg& x, int64_t features, double epsilon) {
  const Composite scope("ica", x);
  Graph graph = x.graph();
  const Value rows = flatten(x);
  const int64_t inputs = rows.shape().fixed(1);
  if (features > inputs) scope.fail(features, " filters of ", inputs, " elements cannot be orthonormal");
  const Value w = graph.parameter("filters", {inputs, features}, init::orthonormal);
  const Value codes = matmul(rows, w);
  return {w, codes, smooth_l1(codes, epsilon) / graph.batch_size()};
}

Ica rica(const Arg& x, const RicaOptions& options) {
  const Composite scope("rica", x);
  Graph graph = x.graph();
  const Value rows = flatten(x);
  const int64_t inputs = rows.shape().fixed(1);
  const Initializer about_unit_length = init::normal(1 / std::sqrt(static_cast<double>(inputs)));
  const Value free = graph.parameter("filters", {inputs, options.features}, about_unit_length);
  const Value w = free / sqrt(sum(square(free), {0}));
  const Value codes = matmul(rows, w);
  const Value sparsity = smooth_l1(codes, options.epsilon) / graph.batch_size();
  return {w, codes, squared_error(matmul(codes, w, {.transpose_b = true}), rows) + options.sparsity_weight * sparsity};
}

}  // namespace plait

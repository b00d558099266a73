#include "plait/models/orthonormal.h"

#include <cmath>

#include "plait/models/support/linear_algebra.h"
#include "plait/ops/ops.h"

// The Newton-Schulz iteration W ← W·(3I − WᵀW)/2 takes every singular value between 0 and √3 to 1, and keeps the
// singular vectors. It needs only products, which the engine does many times as fast as an eigendecomposition.

namespace plait {
namespace {

Graph newton_schulz(int64_t rows, int64_t columns) {
  if (columns > rows) fail(columns, " columns of ", rows, " elements cannot be orthonormal");
  Graph graph;
  const Value w = graph.parameter("w", {rows, columns}, init::zeros);
  const Value gram = matmul(w, w, {.transpose_a = true});
  const Value excess = gram - graph.constant(identity_matrix(columns));
  // The mean squared singular value becomes 1, unless Gershgorin's bound would then let the largest come near 3.
  const Value mean_square = sum(square(w)) / static_cast<double>(columns);
  graph.output("scaled", w / sqrt(maximum(mean_square, max(sum(abs(gram), {1})) / 2.5)));
  graph.output("refined", w - 0.5 * matmul(w, excess));
  graph.output("error", sqrt(sum(square(excess))));
  return graph;
}

}  // namespace

Orthonormalizer::Orthonormalizer(int64_t rows, int64_t columns, const ModelOptions& options)
    : model_(newton_schulz(rows, columns), options),
      scaled_(model_, {model_.graph()["scaled"]}),
      refined_(model_, {model_.graph()["refined"], model_.graph()["error"]}) {}

void Orthonormalizer::operator()(const Tensor& matrix) {
  constexpr int kMaxIterations = 100;
  // An iteration squares the error, so one that starts below this ends at the rounding error.
  const double nearly_done = model_.precision() == DType::float32 ? 5e-4 : 1e-8;
  const Tensor& w = model_.weights();
  w.copy_from(matrix);
  w.copy_from(scaled_()[0]);
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const std::vector<Tensor>& results = refined_();
    w.copy_from(results[0]);
    if (const double error = results[1].item(); error < nearly_done || !std::isfinite(error)) {
      matrix.copy_from(w);
      return;
    }
  }
  fail("cannot orthonormalize columns that are not independent");
}

double orthonormality_error(const Tensor& matrix) {
  Graph graph;
  const Value w = graph.input("w", Shape(matrix.dims()));
  const Value error = max(abs(matmul(w, w, {.transpose_a = true}) - graph.constant(identity_matrix(matrix.dim(1)))));
  return Model(graph, {.precision = DType::float64, .execution = {.threads = 1}}).eval(error, {{w, matrix}}).item();
}

void init::orthonormal(const Tensor& parameter, Random random) {
  normal(1)(parameter, random);
  Orthonormalizer(parameter.dim(0), parameter.dim(1),
                  {.precision = parameter.dtype(), .execution = {.threads = 1}})(parameter);
}

}  // namespace plait

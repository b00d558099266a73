#include "plait/models/pca.h"

#include <cmath>
#include <numeric>

#include "plait/models/compose.h"
#include "plait/models/support/linear_algebra.h"
#include "plait/ops/ops.h"

namespace plait {

Pca::Pca(const Tensor& rows, const PcaOptions& options) : mean_({rows.row_size()}, DType::float64) {
  const ModelOptions exact{.precision = DType::float64, .execution = options.execution};
  if (options.remove_mean) mean_ = evaluate([](const Value& x) { return mean(flatten(x), {0}); }, rows, exact);
  const Eigenpairs pairs =
      symmetric_eigenpairs(evaluate([&](const Value& x) { return second_moment(deviations(x)); }, rows, exact));
  basis_ = pairs.vectors;
  variances_ = pairs.values;
  const double negligible = kNegligibleEigenvalue * variances_.at(0);
  for (double& variance : variances_.span<double>()) {
    if (variance > negligible) {
      ++rank_;
    } else {
      variance = 0;
    }
  }
  if (rank_ == 0) fail("the rows are all alike, so they have no principal components");
}

int64_t Pca::components_for(double share) const {
  const std::span<double> variances = variances_.span<double>();
  double missing = share * std::accumulate(variances.begin(), variances.end(), 0.0);
  int64_t components = 0;
  while (components < rank_ && missing > 0) missing -= variances[components++];
  return components;
}

Value Pca::rotate(const Arg& x, int64_t components) const {
  const Composite scope("Pca::rotate", x);
  return matmul(deviations(x), leading_basis(x.graph(), components));
}

Value Pca::restore(const Arg& coordinates) const {
  const Composite scope("Pca::restore", coordinates);
  Graph graph = coordinates.graph();
  const Value basis = leading_basis(graph, coordinates.shape().fixed(-1));
  return matmul(coordinates, basis, {.transpose_b = true}) + graph.constant(mean_);
}

Value Pca::whiten(const Arg& x, int64_t components, double epsilon) const {
  const Composite scope("Pca::whiten", x);
  return rotate(x, components) * gains(x.graph(), components, epsilon);
}

Value Pca::zca(const Arg& x, double epsilon) const {
  const Composite scope("Pca::zca", x);
  const Value basis = leading_basis(x.graph(), variances_.size());
  const Value scaled = basis * gains(x.graph(), variances_.size(), epsilon);
  return matmul(deviations(x), matmul(scaled, basis, {.transpose_b = true}));
}

Value Pca::deviations(const Value& x) const { return flatten(x) - x.graph().constant(mean_); }

Value Pca::leading_basis(Graph graph, int64_t components) const {
  if (components < 1 || components > variances_.size()) {
    fail("cannot take ", components, " of ", variances_.size(), " principal components");
  }
  const Value basis = graph.constant(basis_);
  return components == variances_.size() ? basis : slice(basis, 1, 0, components);
}

Value Pca::gains(Graph graph, int64_t components, double epsilon) const {
  if (!(epsilon >= 0)) fail("whitening needs an epsilon of 0 or more, not ", epsilon);
  const Tensor gains = variances_.slice(0, components).clone();
  for (double& gain : gains.span<double>()) gain = gain + epsilon > 0 ? 1 / std::sqrt(gain + epsilon) : 0;
  return graph.constant(gains);
}

Value second_moment(const Arg& x) {
  const Composite scope("second_moment", x);
  const Value rows = flatten(x);
  return matmul(rows, rows, {.transpose_a = true}) / x.graph().batch_size();
}

}  // namespace plait

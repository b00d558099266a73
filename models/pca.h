#pragma once

#include "plait/graph/model.h"

namespace plait {

struct PcaOptions {
  /// Whether the mean row is subtracted. It is usually not for patches that have each lost their own mean.
  bool remove_mean = true;
  Execution execution;
};

/// The principal components of some rows, and the transformations that follow from them. Rows are flattened.
class Pca {
 public:
  /// Computes the covariance in float64, dividing by the number of rows. Throws if the rows do not vary at all.
  explicit Pca(const Tensor& rows, const PcaOptions& options = {});

  /// The matrix U, which has a column for each component.
  const Tensor& basis() const { return basis_; }
  /// The variances s of the components, the largest first. Those beyond the rank are exactly 0.
  const Tensor& variances() const { return variances_; }
  /// The number of directions in which the rows vary.
  int64_t rank() const { return rank_; }
  /// The fewest components that hold this share of the variance.
  int64_t components_for(double share) const;

  /// The coordinates of `x` along the first `components`.
  Value rotate(const Arg& x, int64_t components) const;
  /// The rows that have these coordinates along the first components.
  Value restore(const Arg& coordinates) const;
  /// PCA whitening: the first coordinates, each divided by √(s + ε). With ε = 0, those beyond the rank are 0.
  Value whiten(const Arg& x, int64_t components, double epsilon) const;
  /// Zero-phase (ZCA) whitening, which rotates the whitened coordinates back: (x − mean)·U·diag(1/√(s + ε))·Uᵀ.
  Value zca(const Arg& x, double epsilon) const;

 private:
  Value deviations(const Value& x) const;
  Value leading_basis(Graph graph, int64_t components) const;
  Value gains(Graph graph, int64_t components, double epsilon) const;

  Tensor mean_;
  Tensor basis_;
  Tensor variances_;
  int64_t rank_ = 0;
};

/// Computes xᵀ·x / m, which is the covariance of m rows whose mean is 0.
Value second_moment(const Arg& x);

}  // namespace plait

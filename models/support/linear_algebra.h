#pragma once

#include "plait/graph/tensor.h"

namespace plait {

// These functions are for small matrices, of any element type. Their results are float64.

/// Below this share of the largest, an eigenvalue of float32 data's covariance is rounding error.
inline constexpr double kNegligibleEigenvalue = 1e-10;

Tensor identity_matrix(int64_t size);

struct Eigenpairs {
  Tensor values;   ///< The eigenvalues, the largest first.
  Tensor vectors;  ///< A column for each value, with its largest element positive.
};

Eigenpairs symmetric_eigenpairs(const Tensor& matrix);

/// Solves (`gram` + ridge·I)·X = `right`, where `gram` is symmetric and positive semidefinite. If there are many
/// solutions, it returns the one of least norm.
Tensor solve_ridge(const Tensor& gram, double ridge, const Tensor& right);

}  // namespace plait

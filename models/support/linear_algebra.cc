#include "plait/models/support/linear_algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "plait/graph/base/error.h"

namespace plait {
namespace {

using RowMajorView = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

Eigen::MatrixXd to_eigen(const Tensor& matrix) {
  if (matrix.rank() != 2 || matrix.size() == 0) fail("a tensor of sizes ", to_string(matrix.dims()), " is no matrix");
  Eigen::MatrixXd result = RowMajorView(matrix.to(DType::float64).data<double>(), matrix.dim(0), matrix.dim(1));
  if (!result.allFinite()) fail("a matrix has an element that is not finite");
  return result;
}

Eigen::MatrixXd to_square_eigen(const Tensor& matrix) {
  Eigen::MatrixXd result = to_eigen(matrix);
  if (result.rows() != result.cols()) fail("a matrix of sizes ", to_string(matrix.dims()), " is not square");
  return result;
}

Tensor from_eigen(const Eigen::MatrixXd& matrix) {
  Tensor result = Tensor::uninitialized({matrix.rows(), matrix.cols()}, DType::float64);
  RowMajorView(result.data<double>(), matrix.rows(), matrix.cols()) = matrix;
  return result;
}

}  // namespace

Tensor identity_matrix(int64_t size) {
  Tensor identity({size, size}, DType::float64);
  for (int64_t i = 0; i < size; ++i) identity.set(i * size + i, 1);
  return identity;
}

Eigenpairs symmetric_eigenpairs(const Tensor& matrix) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(to_square_eigen(matrix));
  Eigen::MatrixXd vectors = solver.eigenvectors().rowwise().reverse();
  for (auto column : vectors.colwise()) {
    if (column.maxCoeff() < -column.minCoeff()) column *= -1;
  }
  return {from_eigen(solver.eigenvalues().reverse()).reshaped({-1}), from_eigen(vectors)};
}

Tensor solve_ridge(const Tensor& gram, double ridge, const Tensor& right) {
  Eigen::MatrixXd left = to_square_eigen(gram);
  Eigen::MatrixXd solution = to_eigen(right);
  if (solution.rows() != left.rows()) fail("cannot solve ", left.rows(), " equations for ", solution.rows(), " rows");
  left.diagonal().array() += ridge;
  if (ridge > 0) {
    const Eigen::LLT<Eigen::MatrixXd> cholesky(left);
    if (cholesky.info() == Eigen::Success) return from_eigen(cholesky.solve(solution));
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(left);
  const Eigen::ArrayXd values = solver.eigenvalues();
  const Eigen::VectorXd inverses = (values > kNegligibleEigenvalue * values.maxCoeff()).select(values.inverse(), 0);
  solution = solver.eigenvectors().transpose() * solution;
  solution = inverses.asDiagonal() * solution;
  return from_eigen(solver.eigenvectors() * solution);
}

}  // namespace plait

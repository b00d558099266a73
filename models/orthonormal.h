#pragma once

#include "plait/graph/program.h"

namespace plait {

/// Replaces matrices W of one size by W·(WᵀW)^(-1/2), the nearest matrix with orthonormal columns.
class Orthonormalizer {
 public:
  /// The matrices must be [rows, columns] in the options' precision, with no more columns than rows.
  Orthonormalizer(int64_t rows, int64_t columns, const ModelOptions& options = {});

  /// Changes the matrix in place. Throws if the columns are not independent; a matrix that is not finite stays so.
  void operator()(const Tensor& matrix);

 private:
  Model model_;
  Program scaled_;
  Program refined_;
};

/// The largest element of |WᵀW − I|.
double orthonormality_error(const Tensor& matrix);

namespace init {

/// A random matrix with orthonormal columns.
void orthonormal(const Tensor& parameter, Random random);

}  // namespace init
}  // namespace plait

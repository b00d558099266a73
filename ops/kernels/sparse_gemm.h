#pragma once

#include "plait/ops/kernels/gemm.h"

namespace plait {

/// Whether `sparse_gemm` can take a product, and a sample of A has so many zeros that it is quicker than `gemm`.
bool prefers_sparse_gemm(const Gemm& product, bool transposed);

/// Computes a product of floats with no work for the zeros of A, so zero times an infinity or a NaN counts as zero.
/// A's rows or columns must be contiguous, and no offsets may come from a table.
/// If `transposed`, B is stored as [n, k].
void sparse_gemm(const Gemm& product, bool transposed);

}  // namespace plait

#pragma once

#include <cstdint>

#include "plait/graph/base/dtype.h"

namespace plait {

/// Some rows of a layer norm or an RMS norm, and what both of its kernels read.
struct NormRows {
  DType dtype = DType::float32;
  int64_t begin = 0;
  int64_t end = 0;
  int64_t width = 0;
  bool centred = false;  ///< Whether the mean is subtracted.
  double epsilon = 0;
  const void* x = nullptr;
  const void* scale = nullptr;
};

/// Only rows that are centred have a `shift`.
void row_norm_forward(const NormRows& rows, const void* shift, void* y);

/// Where the backward kernel writes. It leaves out what is null.
struct NormGradients {
  void* x = nullptr;
  /// These two get a row for each example, which is the sum over that example's rows.
  void* scale = nullptr;
  void* shift = nullptr;
  int64_t rows_per_example = 1;
};

/// The rows must be whole examples.
void row_norm_backward(const NormRows& rows, const void* upstream, const NormGradients& gradients);

}  // namespace plait

#pragma once

#include <cstdint>

#include "plait/graph/base/dtype.h"

namespace plait {

/// The number of float32 elements in a vector of the instruction set that the kernels use.
int64_t host_vector_lanes();

/// Copies `count` numbers into another type. Throws if an integer type cannot hold one exactly.
void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count);

/// Scales `count` 8-bit pixels to reals in [0, 1].
void scale_pixels(const uint8_t* from, void* to, DType to_type, int64_t count);

/// Computes to = a + b for `count` reals. `to` may be `a`.
void add_arrays(DType dtype, const void* a, const void* b, void* to, int64_t count);

/// Sums a [rows, columns] matrix of reals over its rows, adding to `sums`.
void add_column_sums(DType dtype, const void* matrix, int64_t rows, int64_t columns, double* sums);

}  // namespace plait

#pragma once

#include <cstdint>

#include "plait/graph/base/dtype.h"

namespace plait {

/// Where the things along one axis of a matrix lie, in elements: evenly spaced, or wherever a table says.
struct Offsets {
  int64_t operator[](int64_t index) const { return table != nullptr ? table[index] : index * stride; }

  int64_t stride = 0;
  const int32_t* table = nullptr;
};

/// C = A·B, where the rows of B and C are contiguous and A's element (i, s) is at `a_rows[i] + a_steps[s]`. So A may be
/// a matrix, its transpose, or the patches of an image, and nothing has to be copied first.
struct Gemm {
  DType dtype = DType::float32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t steps = 0;

  const void* a = nullptr;
  Offsets a_rows;
  Offsets a_steps;
  /// With a table of rows: they come in runs of this many that are adjacent in memory.
  int64_t a_row_run = 1;
  /// With a table of steps: they come in runs of this many that are adjacent in memory.
  int64_t a_run = 1;

  const void* b = nullptr;
  int64_t b_stride = 0;

  void* c = nullptr;
  Offsets c_rows;

  const void* bias = nullptr;  ///< One row, to add to each of C.
  bool accumulate = false;     ///< Whether to add to what C holds.
};

/// Computes the product on this thread. Where it saves time, steps in which A is zero are skipped, so that zero times
/// an infinity or a NaN in B may count as zero.
void multiply(const Gemm& product);

/// Computes C = A·Bᵀ as dot products of contiguous rows. It wastes no lanes on a narrow C, but needs long rows to pay.
void multiply_transposed(const Gemm& product);

/// The elements of a vector on this CPU.
int64_t vector_lanes(DType dtype);

/// The share of the lanes that hold something when vectors run along an axis of this size.
double lane_use(int64_t size, DType dtype);

}  // namespace plait

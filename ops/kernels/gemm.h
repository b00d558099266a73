#pragma once

#include <cstdint>

#include "plait/graph/base/dtype.h"

namespace plait {

/// The offsets of a matrix's rows or of its columns, in elements. They are a stride apart, unless a table lists them.
struct Offsets {
  int64_t operator[](int64_t index) const { return table != nullptr ? table[index] : index * stride; }

  int64_t stride = 0;
  const int32_t* table = nullptr;
};

/// A general matrix multiplication (GEMM): C = A·B, where A is [m, k], B is [k, n] and C is [m, n].
///
/// The rows of B and C are contiguous. A's element (i, j) is at `a_rows[i] + a_columns[j]`, so A may be a matrix, its
/// transpose or the patches of an image, and nothing has to be copied first.
struct Gemm {
  DType dtype = DType::float32;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;

  const void* a = nullptr;
  Offsets a_rows;
  Offsets a_columns;
  /// Rows that a table lists come in runs of this many, which are adjacent in memory.
  int64_t a_row_run = 1;
  /// Columns that a table lists come in runs of this many, which are adjacent in memory.
  int64_t a_column_run = 1;

  const void* b = nullptr;
  int64_t b_stride = 0;

  void* c = nullptr;
  Offsets c_rows;

  const void* bias = nullptr;  ///< If not null, this row is added to each row of C.
  bool accumulate = false;     ///< Whether the product is added to what C holds.
};

/// Computes the product on this thread. It skips zeros of A where that saves time, so zero times an infinity or a NaN
/// in B may count as zero.
void gemm(const Gemm& product);

/// Where and when `gemm_packed` copies B. The copy holds B in the order in which the register tiles read it.
struct Packing {
  enum class Mode : uint8_t {
    by_block,  ///< Each block of B replaces the one before. The memory holds `packed_block_bytes`.
    keep,      ///< All blocks stay. The memory holds `packed_bytes`.
    reuse,     ///< The memory holds what a call with `keep` made of the same B.
  };

  void* memory = nullptr;  ///< It starts on a cache line.
  Mode mode = Mode::by_block;
  bool transposed = false;  ///< Whether B is stored as [n, k].
};

int64_t packed_bytes(DType dtype, int64_t k, int64_t n);
int64_t packed_block_bytes(DType dtype, int64_t k, int64_t n);

/// Computes the product as `gemm` does, from a packed copy of B. A's offsets along k must be a stride.
void gemm_packed(const Gemm& product, const Packing& packing);

/// Packing *folds* the last columns of B if A's rows are contiguous: each `kFoldBytes` of a vector then hold
/// neighbouring terms of one column. This is the number of columns for which that pays: those that do not fill a
/// vector, or all of a B of doubles that is narrow enough for one register tile.
int64_t folded_columns(DType dtype, int64_t lanes, int64_t k, int64_t n);
inline constexpr int64_t kFoldBytes = 16;
inline constexpr int kMaxFoldedVectors = 5;

/// Computes C = A·Bᵀ, where B is [n, k], as dot products of contiguous rows. This wastes no lanes when n is small, but
/// it pays only when k is large.
void gemm_transposed(const Gemm& product);

}  // namespace plait

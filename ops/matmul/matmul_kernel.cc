#include "plait/ops/matmul/matmul_kernel.h"

#include <cstring>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/ops/kernels/gemm.h"
#include "plait/ops/kernels/onednn.h"

namespace plait {
namespace {

constexpr double kMinGain = 1.03;

/// One thread's share of a call. Threads share out the rows of the result, or its columns if there are few rows.
Gemm share_of(const MatmulSizes& sizes, DType dtype, bool has_bias, const Call& call) {
  const int64_t rows = sizes.rows.at(call.rows);
  const int64_t steps = sizes.steps.at(call.rows);
  const int64_t columns = sizes.columns.at(call.rows);
  const int64_t size = size_of(dtype);
  const bool by_columns =
      !sizes.transpose_a && (columns > rows || sizes.by_weights) && columns >= call.parts * kCacheLine / size;
  const auto [first_row, end_row] = by_columns ? std::pair(int64_t{0}, rows) : call.share(rows);
  const auto [first_column, end_column] =
      by_columns ? call.share(columns, kCacheLine / size) : std::pair(int64_t{0}, columns);
  const int64_t a_row_stride = sizes.transpose_a ? 1 : steps;
  return {.dtype = dtype,
          .m = end_row - first_row,
          .n = end_column - first_column,
          .k = steps,
          .a = call.in<std::byte>(0) + first_row * a_row_stride * size,
          .a_rows = {a_row_stride},
          .a_columns = {sizes.transpose_a ? rows : 1},
          .b = call.in<std::byte>(1) + first_column * (sizes.transpose_b ? steps : 1) * size,
          .b_stride = sizes.transpose_b ? steps : columns,
          .c = call.out<std::byte>() + (first_row * columns + first_column) * size,
          .c_rows = {columns},
          .bias = has_bias ? call.in<std::byte>(2) + first_column * size : nullptr,
          .accumulate = call.accumulate};
}

/// Whether a sample of A's elements are mostly zeros that `multiply` can skip, as the pixels of digits are.
bool looks_sparse(const Gemm& product) {
  constexpr int64_t kSamples = 24;
  constexpr Random kPlaces(0);
  if (product.dtype != DType::float32) return false;
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSamples; ++i) {
    const auto row = static_cast<int64_t>(kPlaces.uniform(2 * i) * static_cast<double>(product.m));
    const auto step = static_cast<int64_t>(kPlaces.uniform(2 * i + 1) * static_cast<double>(product.k));
    zeros += static_cast<const float*>(product.a)[product.a_rows[row] + product.a_columns[step]] == 0 ? 1 : 0;
  }
  return 2 * zeros >= kSamples;
}

/// oneDNN is the fastest on dense float32 matrices, unless they are small, or long and narrow enough for dot products.
/// It needs a pass of its own for a bias, which puts it behind where B fits the cache and its rows fill whole vectors.
bool suits_onednn(const Gemm& product, bool transpose_b) {
  constexpr int64_t kMinMultiplications = 1 << 20;
  constexpr int64_t kMinToRepack = 64;
  if (product.dtype != DType::float32 || product.m * product.n * product.k < kMinMultiplications) return false;
  if (transpose_b) return std::min(product.m, product.n) >= kMinToRepack;
  const bool is_handy = product.b_stride % vector_lanes(product.dtype) == 0 &&
                        product.k * product.n * size_of(product.dtype) < core_cache_size() / 2;
  return !(product.bias != nullptr && is_handy) && !looks_sparse(product);
}

void multiply_fastest(const Gemm& product, const MatmulSizes& sizes) {
  if (suits_onednn(product, sizes.transpose_b)) return onednn::gemm(product, sizes.transpose_a, sizes.transpose_b);
  return sizes.transpose_b ? gemm_transposed(product) : gemm(product);
}

/// Computes one thread's term of A·B, from its share of the steps. The last share, which has the bias, is never empty.
void multiply_some_steps(const MatmulSizes& sizes, DType dtype, bool has_bias, const Call& call) {
  Call whole = call;
  whole.parts = 1;
  Gemm product = share_of(sizes, dtype, has_bias && call.part + 1 == call.parts, whole);
  const auto [begin, end] = call.share(product.k);
  if (begin == end) {
    std::memset(product.c, 0, product.m * product.n * size_of(dtype));
    return;
  }
  product.k = end - begin;
  product.a = advance(product.a, dtype, begin);
  product.b = advance(product.b, dtype, begin * product.b_stride);
  multiply_fastest(product, sizes);
}

/// The last columns of A·B, if they would leave so much of a vector empty that dot products are faster.
int64_t ragged_columns(int64_t columns, int64_t steps, DType dtype) {
  const int64_t ragged = columns % vector_lanes(dtype);
  return ragged > 0 && 1.6 * lane_use(ragged, dtype) < use_in_dots(steps, dtype) ? ragged : 0;
}

/// Computes A·B for a B whose rows do not fill whole vectors. If the batch pays for it, the kept memory holds B with
/// each row on a vector's boundary, and then its ragged columns transposed.
void multiply_repacked(Gemm product, const MatmulSizes& sizes, const Call& call) {
  if (call.parts > 1 || static_cast<double>(sizes.rows.at(call.batch)) < 16 * kRowsToPay)
    return multiply_fastest(product, sizes);
  const DType dtype = product.dtype;
  const int64_t stride = round_up(product.n, vector_lanes(dtype));
  const int64_t ragged = ragged_columns(product.n, product.k, dtype);
  const int64_t others = product.n - ragged;
  void* const transposed = advance(call.kept, dtype, product.k * stride);
  if (call.first_tile) {
    LoopNest{{product.k, product.b_stride, stride}, {product.n, 1, 1}}.copy(dtype, product.b, call.kept);
    if (ragged > 0)
      LoopNest{{ragged, 1, product.k}, {product.k, product.b_stride, 1}}.copy(dtype, advance(product.b, dtype, others),
                                                                              transposed);
  }
  product.b = call.kept;
  product.b_stride = stride;
  if (ragged == 0 || looks_sparse(product)) return gemm(product);
  product.n = others;
  gemm(product);
  product.b = transposed;
  product.b_stride = product.k;
  product.c = advance(product.c, dtype, others);
  if (product.bias != nullptr) product.bias = advance(product.bias, dtype, others);
  product.n = ragged;
  gemm_transposed(product);
}

/// Adds up Aᵀ·B over the tiles. Where it fills more lanes, it adds up Bᵀ·A in the kept memory, and transposes that
/// last.
void multiply_either_way(const Gemm& product, const MatmulSizes& sizes, double gain_by_turning, const Call& call) {
  constexpr double kGainBySkipping = 1.2;
  bool& turned = *reinterpret_cast<bool*>(call.kept);
  if (call.first_tile) {
    const double needed = kMinGain + kRowsToPay / static_cast<double>(sizes.steps.at(call.batch));
    turned = product.m > 0 && gain_by_turning > needed && (gain_by_turning > kGainBySkipping || !looks_sparse(product));
  }
  if (!turned) return multiply_fastest(product, sizes);
  std::byte* const sums = call.kept + kCacheLine;
  multiply_fastest({.dtype = product.dtype,
                    .m = product.n,
                    .n = product.m,
                    .k = product.k,
                    .a = product.b,
                    .a_rows = {1},
                    .a_columns = {product.b_stride},
                    .b = product.a,
                    .b_stride = product.a_columns.stride,
                    .c = sums,
                    .c_rows = {product.m},
                    .accumulate = product.accumulate},
                   sizes);
  if (call.last_tile)
    LoopNest{{product.m, 1, product.n}, {product.n, product.m, 1}}.copy(product.dtype, sums, product.c);
}

}  // namespace

double use_in_dots(int64_t steps, DType dtype) {
  constexpr double kStepsPerLaneSum = 3;  // What adding up a vector's lanes costs, in vector steps.
  const auto vectors = static_cast<double>(ceil_div(steps, vector_lanes(dtype)));
  return lane_use(steps, dtype) * vectors / (vectors + kStepsPerLaneSum);
}

Kernel matmul_kernel(const KernelSpec& spec) {
  const MatmulSizes sizes(spec.node);
  const DType dtype = spec.precision;
  const bool has_bias = spec.node.input_count() == 3;
  const int64_t rows = sizes.rows.at(spec.rows);
  const int64_t columns = sizes.columns.at(spec.rows);
  const int64_t steps = sizes.steps.at(spec.rows);
  if (sizes.by_weights && !sizes.transpose_a && !sizes.transpose_b) {
    return {.run = [=](const Call& call) { multiply_some_steps(sizes, dtype, has_bias, call); },
            .divisible = true,
            .parts_add_up = true};
  }
  const int64_t lanes = vector_lanes(dtype);
  const int64_t repacked_bytes =
      steps * (round_up(columns, lanes) + ragged_columns(columns, steps, dtype)) * size_of(dtype);
  if (!sizes.transpose_a && !sizes.transpose_b && columns > lanes && columns % lanes != 0 &&
      static_cast<double>(rows) >= 2 * kRowsToPay && repacked_bytes < core_cache_size()) {
    return {.run = [=](const Call& call) { multiply_repacked(share_of(sizes, dtype, has_bias, call), sizes, call); },
            .kept_bytes = repacked_bytes,
            .divisible = true};
  }
  const double gain_by_turning = lane_use(rows, dtype) / lane_use(columns, dtype);
  if (!sizes.transpose_a || has_bias || gain_by_turning <= kMinGain) {
    return {.run = [=](const Call& call) { multiply_fastest(share_of(sizes, dtype, has_bias, call), sizes); },
            .divisible = true};
  }
  return {.run =
              [=](const Call& call) {
                multiply_either_way(share_of(sizes, dtype, false, call), sizes, gain_by_turning, call);
              },
          .kept_bytes = kCacheLine + rows * columns * size_of(dtype),
          .divisible = true};
}

}  // namespace plait

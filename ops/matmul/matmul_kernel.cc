#include "plait/ops/matmul/matmul_kernel.h"

#include <algorithm>
#include <cstring>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/ops/kernels/gemm.h"
#include "plait/ops/kernels/onednn.h"

namespace plait {
namespace {

/// Whether a sample of A's elements are mostly zeros, as the pixels of digits are. Our GEMM skips those.
bool looks_sparse(const Gemm& product) {
  constexpr int64_t kSamples = 24;
  constexpr Random kPlaces(0);
  if (product.dtype != DType::float32) return false;
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSamples; ++i) {
    const auto row = static_cast<int64_t>(kPlaces.uniform(2 * i) * static_cast<double>(product.m));
    const auto column = static_cast<int64_t>(kPlaces.uniform(2 * i + 1) * static_cast<double>(product.k));
    zeros += static_cast<const float*>(product.a)[product.a_rows[row] + product.a_columns[column]] == 0 ? 1 : 0;
  }
  return 2 * zeros >= kSamples;
}

/// The ways to compute one matmul node. Each of the `run_` methods is the body of a kernel.
class MatmulKernels : public MatmulSizes {
 public:
  MatmulKernels(const KernelSpec& spec, const Target& target)
      : MatmulSizes(spec.node),
        dtype_(spec.precision),
        has_bias_(spec.node.input_count() == 3),
        may_use_onednn_(dtype_ == DType::float32 && !target.is_disabled("onednn")),
        machine_(target.machine) {}

  using Body = void (MatmulKernels::*)(const Call&) const;

  template <Body Run>
  Kernel kernel(int64_t kept_bytes = 0) const {
    return {.run = [*this](const Call& call) { (this->*Run)(call); }, .kept_bytes = kept_bytes, .divisible = true};
  }

  /// One part's share of a call. Parts split the rows of the result, or its columns if it has more of those.
  Gemm share_of(const Call& call) const {
    const int64_t rows = m.at(call.rows);
    const int64_t depth = k.at(call.rows);
    const int64_t columns = n.at(call.rows);
    const int64_t size = size_of(dtype_);
    const bool by_columns = !transpose_a && columns >= rows && columns >= call.parts * kCacheLine / size;
    const auto [first_row, end_row] = by_columns ? std::pair(int64_t{0}, rows) : call.share(rows);
    const auto [first_column, end_column] =
        by_columns ? call.share(columns, kCacheLine / size) : std::pair(int64_t{0}, columns);
    const int64_t a_row_stride = transpose_a ? 1 : depth;
    Gemm product{.dtype = dtype_,
                 .m = end_row - first_row,
                 .n = end_column - first_column,
                 .k = depth,
                 .a_rows = {a_row_stride},
                 .a_columns = {transpose_a ? rows : 1},
                 .b_stride = transpose_b ? depth : columns,
                 .c_rows = {columns},
                 .accumulate = call.accumulate};
    if (call.inputs == nullptr) return product;  // A cost needs only the sizes.
    product.a = call.in<std::byte>(0) + first_row * a_row_stride * size;
    product.b = call.in<std::byte>(1) + first_column * (transpose_b ? depth : 1) * size;
    product.c = call.out<std::byte>() + (first_row * columns + first_column) * size;
    product.bias = has_bias_ ? call.in<std::byte>(2) + first_column * size : nullptr;
    return product;
  }

  /// oneDNN is the fastest on dense matrices, unless they are small, or long and narrow enough for dot products. It
  /// needs a pass of its own for a bias, which puts it behind where B fits the cache and its rows fill whole vectors.
  bool suits_onednn(const Gemm& product) const {
    if (!may_use_onednn_ || product.m * product.n * product.k < tuning::kMinOneDnnMultiplications) return false;
    if (transpose_b) return std::min(product.m, product.n) >= tuning::kMinOneDnnTransposedSize;
    return !has_bias_ || product.b_stride % machine_.lanes(dtype_) != 0 ||
           product.k * product.n * size_of(dtype_) >= machine_.cache_bytes / 2;
  }

  /// The last columns of B, if they would leave so much of a vector empty that dot products are faster.
  int64_t ragged_columns(int64_t columns, int64_t depth) const {
    const int64_t ragged = columns % machine_.lanes(dtype_);
    const bool pays = ragged > 0 && tuning::kMinGainForDots * machine_.lane_use(ragged, dtype_) <
                                        use_in_dots(machine_, depth, dtype_);
    return pays ? ragged : 0;
  }

  int64_t repacked_bytes(int64_t columns, int64_t depth) const {
    return depth * (round_up(columns, machine_.lanes(dtype_)) + ragged_columns(columns, depth)) * size_of(dtype_);
  }

  void run_own(const Call& call) const { transpose_b ? gemm_transposed(share_of(call)) : gemm(share_of(call)); }

  void run_onednn(const Call& call) const { multiply(share_of(call)); }

  /// Computes one term of A·B, from the part's share of k. The last share, which has the bias, is never empty.
  void run_split_k(const Call& call) const {
    Gemm product = share_of({.inputs = call.inputs, .output = call.output, .rows = call.rows});
    const auto [begin, end] = call.share(product.k);
    if (begin == end) {
      std::memset(product.c, 0, product.m * product.n * size_of(dtype_));
      return;
    }
    if (call.part + 1 < call.parts) product.bias = nullptr;
    product.k = end - begin;
    product.a = advance(product.a, dtype_, begin);
    product.b = advance(product.b, dtype_, begin * product.b_stride);
    multiply(product);
  }

  /// Computes A·B for a B whose rows do not fill whole vectors. The kept memory holds B with each row on a vector's
  /// boundary, and then its ragged columns transposed.
  void run_repacked(const Call& call) const {
    Gemm product = share_of(call);
    const int64_t stride = round_up(product.n, machine_.lanes(dtype_));
    const int64_t ragged = ragged_columns(product.n, product.k);
    const int64_t others = product.n - ragged;
    void* const transposed = advance(call.kept, dtype_, product.k * stride);
    if (call.first_tile) {
      LoopNest{{product.k, product.b_stride, stride}, {product.n, 1, 1}}.copy(dtype_, product.b, call.kept);
      if (ragged > 0) {
        LoopNest{{ragged, 1, product.k}, {product.k, product.b_stride, 1}}.copy(
            dtype_, advance(product.b, dtype_, others), transposed);
      }
    }
    product.b = call.kept;
    product.b_stride = stride;
    if (ragged == 0 || looks_sparse(product)) return gemm(product);
    product.n = others;
    gemm(product);
    product.b = transposed;
    product.b_stride = product.k;
    product.c = advance(product.c, dtype_, others);
    if (product.bias != nullptr) product.bias = advance(product.bias, dtype_, others);
    product.n = ragged;
    gemm_transposed(product);
  }

  /// Computes Aᵀ·B as the transpose of Bᵀ·A, whose vectors run along m. That is added up over the tiles in the kept
  /// memory, after a flag. The flag undoes the swap if the first tile shows that skipping A's zeros gains more.
  void run_swapped(const Call& call) const {
    const Gemm product = share_of(call);
    if (product.m == 0) return;
    if (call.first_tile) {
      const double gain = machine_.lane_use(m.at(call.rows), dtype_) / machine_.lane_use(product.n, dtype_);
      *call.kept = gain > tuning::kGainBySkippingZeros || !looks_sparse(product) ? std::byte{1} : std::byte{0};
    }
    if (*call.kept == std::byte{0}) return multiply(product);
    std::byte* const sums = call.kept + kCacheLine;
    multiply({.dtype = dtype_,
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
              .accumulate = product.accumulate});
    if (call.last_tile) LoopNest{{product.m, 1, product.n}, {product.n, product.m, 1}}.copy(dtype_, sums, product.c);
  }

 private:
  /// Calls oneDNN, but for what only a call can show: a tile that is too short for it, or whose zeros we can skip.
  void multiply(const Gemm& product) const {
    if (suits_onednn(product) && (transpose_b || !looks_sparse(product))) {
      return onednn::gemm(product, transpose_a, transpose_b);
    }
    transpose_b ? gemm_transposed(product) : gemm(product);
  }

  DType dtype_;
  bool has_bias_;
  bool may_use_onednn_;
  MachineModel machine_;
};

}  // namespace

double use_in_dots(const MachineModel& machine, int64_t k, DType dtype) {
  const auto vectors = static_cast<double>(ceil_div(k, machine.lanes(dtype)));
  return machine.lane_use(k, dtype) * vectors / (vectors + tuning::kVectorsPerLaneSum);
}

Kernel matmul_kernel(const KernelSpec& spec) { return MatmulKernels(spec, {}).kernel<&MatmulKernels::run_own>(); }

std::vector<KernelCandidate> matmul_candidates(const KernelSpec& spec, const Target& target) {
  const MatmulKernels kernels(spec, target);
  const MachineModel& machine = target.machine;
  const DType dtype = spec.precision;
  const int64_t m = kernels.m.at(target.batch);
  const int64_t k = kernels.k.at(target.batch);
  const int64_t n = kernels.n.at(target.batch);
  const bool is_plain = !kernels.transpose_a && !kernels.transpose_b;
  const bool is_misaligned = is_plain && n > machine.lanes(dtype) && n % machine.lanes(dtype) != 0;
  const Gemm largest = kernels.share_of({.rows = spec.rows, .part = spec.parts - 1, .parts = spec.parts});

  const double aligned = machine.compute_cycles(spec.node.op().flops(spec.node, target.batch), dtype) /
                         (kernels.transpose_b ? use_in_dots(machine, k, dtype) : machine.lane_use(n, dtype));
  std::vector<KernelCandidate> candidates{{kernels.transpose_b ? "dots" : "gemm",
                                           aligned * (is_misaligned ? tuning::kMisalignedSlowdown : 1),
                                           [=] { return kernels.kernel<&MatmulKernels::run_own>(); }}};
  if (kernels.suits_onednn(largest)) {
    candidates.push_back({"onednn", candidates[0].cycles * tuning::kOneDnnTimeFraction,
                          [=] { return kernels.kernel<&MatmulKernels::run_onednn>(); }});
  }
  const double direct = candidates.back().cycles;
  if (kernels.transpose_a && spec.node.input_count() == 2 && machine.lane_use(m, dtype) > machine.lane_use(n, dtype)) {
    const double overhead = tuning::kMinGainToSwap + tuning::kRowsPerRepacking / static_cast<double>(k);
    const int64_t kept_bytes = kCacheLine + ceil_div(kernels.m.at(spec.rows), spec.parts) * n * size_of(dtype);
    candidates.push_back({"swapped", direct * overhead * machine.lane_use(n, dtype) / machine.lane_use(m, dtype),
                          [=] { return kernels.kernel<&MatmulKernels::run_swapped>(kept_bytes); }});
  }

  // Each of those can also take the whole batch, with the threads splitting the weights or their gradient.
  const bool has_own_columns = !kernels.transpose_b && spec.node.input(0).shape()[0] == batch;
  for (size_t i = 0, count = candidates.size(); i < count; ++i) {
    KernelCandidate split = candidates[i];
    split.partition = Partition::output;
    split.reads_own_columns = has_own_columns && kernels.transpose_a;
    // A thread updates some rows of B. If it then multiplies by some columns, most of those come from other cores.
    if (is_plain) split.cycles += MachineModel::exchange_cycles(k * n * size_of(dtype));
    candidates.push_back(std::move(split));
  }
  if (is_plain) {
    candidates.push_back({"split-k", direct, [=] { return kernels.kernel<&MatmulKernels::run_split_k>(); },
                          Partition::reduction, has_own_columns});
  }

  if (is_misaligned && spec.parts == 1 && !kernels.k.batched && !kernels.n.batched &&
      static_cast<double>(largest.m) >= 2 * tuning::kRowsPerRepacking &&
      kernels.repacked_bytes(n, k) < machine.cache_bytes) {
    candidates.push_back({"repacked", aligned * (1 + tuning::kRowsPerRepacking / static_cast<double>(m)),
                          [=] { return kernels.kernel<&MatmulKernels::run_repacked>(kernels.repacked_bytes(n, k)); }});
  }
  return candidates;
}

}  // namespace plait

#include "plait/ops/matmul/matmul_kernel.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/ops/kernels/gemm.h"
#include "plait/ops/kernels/sparse_gemm.h"

namespace plait {
namespace {

/// The ways to compute one matmul node. Each of the `run_` methods is the body of a kernel.
class MatmulKernels : public MatmulSizes {
 public:
  /// Whether B is read where it lies, or is packed in each call, or once for all tiles.
  enum class Packs : uint8_t { never, each_call, once };

  explicit MatmulKernels(const KernelSpec& spec, Packs packs = Packs::never)
      : MatmulSizes(spec.node),
        dtype_(spec.precision),
        has_bias_(spec.node.input_count() == 3),
        max_rows_(spec.rows),
        packs_(packs) {}

  using Body = void (MatmulKernels::*)(const Call&) const;

  template <Body Run>
  Kernel kernel(int64_t kept_bytes = 0) const {
    const int64_t depth = k.at(max_rows_);
    const int64_t columns = n.at(max_rows_);
    return {.run = [*this](const Call& call) { (this->*Run)(call); },
            .scratch_bytes = packs_ == Packs::never ? 0 : packed_block_bytes(dtype_, depth, columns),
            .kept_bytes = packs_ == Packs::once ? kCacheLine + packed_bytes(dtype_, depth, columns) : kept_bytes,
            .divisible = true};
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

  void run_whole(const Call& call) const { multiply(share_of(call), call); }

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
    multiply(product, call);
  }

  /// The kernel that computes Aᵀ·B, but its last `columns` as the transpose of Bᵀ·A, whose vectors run along m.
  Kernel swapped_kernel(int64_t columns, int parts) const {
    MatmulKernels swapped = *this;
    swapped.swapped_columns_ = columns;
    return swapped.kernel<&MatmulKernels::run_swapped>(ceil_div(m.at(max_rows_), parts) * columns * size_of(dtype_));
  }

 private:
  /// The swapped columns are added up over the tiles in the kept memory.
  void run_swapped(const Call& call) const {
    Gemm product = share_of(call);
    if (product.m == 0) return;
    product.n -= swapped_columns_;
    multiply(product, call);
    gemm({.dtype = dtype_,
          .m = swapped_columns_,
          .n = product.m,
          .k = product.k,
          .a = advance(product.b, dtype_, product.n),
          .a_rows = {1},
          .a_columns = {product.b_stride},
          .b = product.a,
          .b_stride = product.a_columns.stride,
          .c = call.kept,
          .c_rows = {product.m},
          .accumulate = product.accumulate});
    if (!call.last_tile) return;
    LoopNest{{product.m, 1, product.c_rows.stride}, {swapped_columns_, product.m, 1}}.copy(
        dtype_, call.kept, advance(product.c, dtype_, product.n));
  }

  void multiply(const Gemm& product, const Call& call) const {
    // A kept copy of B follows a flag that says whether it is there yet, since sparse tiles do not make it.
    auto* const is_packed = reinterpret_cast<bool*>(call.kept);
    if (packs_ == Packs::once && call.first_tile) *is_packed = false;
    if (prefers_sparse_gemm(product, transpose_b)) return sparse_gemm(product, transpose_b);
    if (packs_ == Packs::never) return transpose_b ? gemm_transposed(product) : gemm(product);
    // The scratch memory is in the cache already, and serves as well if no other tile follows.
    if (packs_ == Packs::each_call || (!*is_packed && call.last_tile)) {
      return gemm_packed(product, {call.scratch, Packing::Mode::by_block, transpose_b});
    }
    const Packing::Mode mode = std::exchange(*is_packed, true) ? Packing::Mode::reuse : Packing::Mode::keep;
    gemm_packed(product, {call.kept + kCacheLine, mode, transpose_b});
  }

  DType dtype_;
  bool has_bias_;
  int64_t max_rows_;
  Packs packs_;
  int64_t swapped_columns_ = 0;
};

/// A GEMM that reads rows of `columns` elements where they lie is this much slower than with a packed B.
double slowdown_in_place(const MachineModel& machine, int64_t columns, DType dtype) {
  const int64_t lanes = machine.lanes(dtype);
  const double misaligned = columns > lanes && columns % lanes != 0 ? tuning::kMisalignedSlowdown : 1;
  if (columns <= tuning::kMaxUnstridedVectors * lanes) return misaligned;
  return std::max(misaligned, machine.vector_bytes < kCacheLine ? tuning::kStridedSlowdownOfShortVectors
                                                                : tuning::kStridedSlowdown);
}

}  // namespace

double use_in_dots(const MachineModel& machine, int64_t k, DType dtype) {
  const auto vectors = static_cast<double>(ceil_div(k, machine.lanes(dtype)));
  const double slowdown = k % machine.lanes(dtype) != 0 ? tuning::kMisalignedDotsSlowdown : 1;
  const double ending = machine.vector_bytes < kCacheLine ? tuning::kShortVectorsPerDot : tuning::kVectorsPerLaneSum;
  return machine.lane_use(k, dtype) * vectors / (vectors * slowdown + ending);
}

double use_when_packed(const MachineModel& machine, int64_t k, int64_t n, DType dtype) {
  const int64_t lanes = machine.lanes(dtype);
  const int64_t columns = folded_columns(dtype, lanes, k, n);
  if (columns == 0) return machine.lane_use(n, dtype);
  const int64_t terms = kFoldBytes / size_of(dtype);
  const int64_t folded = ceil_div(columns * terms, lanes);
  const int64_t products = k * (n - columns) / lanes + folded * ceil_div(k, terms);
  // Each vector's lanes are added up with a share of the work that a dot product needs.
  const double sums =
      static_cast<double>(folded * (terms - 1)) / static_cast<double>(terms) * tuning::kVectorsPerLaneSum;
  return static_cast<double>(k * n) / static_cast<double>(lanes) / (static_cast<double>(products) + sums);
}

bool keeps_packed_copy(const MatmulSizes& sizes, const Target& target) {
  // Each thread has a copy of its own, so larger ones would take too much memory.
  return !sizes.transpose_a && sizes.m.batched && !sizes.k.batched && !sizes.n.batched &&
         !target.is_disabled("packed") &&
         sizes.k.factor * sizes.n.factor * size_of(target.precision) <= target.machine.cache_bytes;
}

Kernel matmul_kernel(const KernelSpec& spec) { return MatmulKernels(spec).kernel<&MatmulKernels::run_whole>(); }

std::vector<KernelCandidate> matmul_candidates(const KernelSpec& spec, const Target& target) {
  using Packs = MatmulKernels::Packs;
  const MachineModel& machine = target.machine;
  const MatmulKernels in_place(spec);
  const DType dtype = spec.precision;
  const int64_t m = in_place.m.at(target.batch);
  const int64_t k = in_place.k.at(target.batch);
  const int64_t n = in_place.n.at(target.batch);
  const bool transpose_a = in_place.transpose_a;
  const bool transpose_b = in_place.transpose_b;
  const bool is_plain = !transpose_a && !transpose_b;

  const double peak = machine.compute_cycles(spec.node.op().flops(spec.node, target.batch), dtype);
  const double in_lanes = peak / machine.lane_use(n, dtype);
  // A B of one row stays in the first-level cache, wherever it lies.
  const double in_place_cycles = k == 1 ? in_lanes : in_lanes * slowdown_in_place(machine, n, dtype);
  const double direct = transpose_b ? peak / use_in_dots(machine, k, dtype) : in_place_cycles;
  std::vector<KernelCandidate> candidates{
      {transpose_b ? "dots" : "gemm", direct, [=] { return in_place.kernel<&MatmulKernels::run_whole>(); }}};

  // Parts may share a short last tile in another way than the first, so only a lone thread can keep its copy.
  const bool keeps = spec.parts == 1 && target.batch > spec.rows && keeps_packed_copy(in_place, target);
  const MatmulKernels packing(spec, keeps ? Packs::once : Packs::each_call);
  const Gemm largest = in_place.share_of({.rows = spec.rows, .part = spec.parts - 1, .parts = spec.parts});
  const auto rows_per_copy = static_cast<double>(std::max({largest.m, keeps ? m / target.threads : 0, int64_t{1}}));
  const bool is_cached = largest.k * largest.n * size_of(dtype) <= machine.cache_bytes;
  const double copy_rows = (transpose_b ? tuning::kRowsPerTransposition : tuning::kRowsPerPacking) *
                           (is_cached ? 1 : tuning::kUncachedPackingSlowdown);
  const double packed = peak / (transpose_a ? machine.lane_use(n, dtype) : use_when_packed(machine, k, n, dtype)) +
                        in_lanes * copy_rows / rows_per_copy;
  candidates.push_back({"packed", packed, [=] { return packing.kernel<&MatmulKernels::run_whole>(); }});

  const bool packing_pays = packed < direct && !target.is_disabled("packed");
  const MatmulKernels best(spec, packing_pays ? Packs::each_call : Packs::never);
  const double least = packing_pays ? packed : direct;
  const int64_t lanes = machine.lanes(dtype);
  if (transpose_a && spec.node.input_count() == 2 && !in_place.m.batched && !in_place.n.batched && n % lanes > 0) {
    const double per_column = (1 + tuning::kRowsPerTransposition / static_cast<double>(k)) / machine.lane_use(m, dtype);
    // A lone vector of columns waits for its loads, so it may be better off with the ragged ones.
    const int64_t columns = n < 2 * lanes && per_column < tuning::kLoneVectorSlowdown ? n : n % lanes;
    const double share = (static_cast<double>(n - columns) + static_cast<double>(columns) * per_column) /
                         static_cast<double>(round_up(n, lanes));
    candidates.push_back({"swapped", least * share * tuning::kMinGainToSwap,
                          [=, parts = spec.parts] { return best.swapped_kernel(columns, parts); }});
  }

  // Each of those can also take the whole batch, with the threads splitting the weights or their gradient.
  const bool has_own_columns = !transpose_b && spec.node.input(0).shape()[0] == batch;
  for (size_t i = 0, count = candidates.size(); i < count; ++i) {
    KernelCandidate split = candidates[i];
    split.partition = Partition::output;
    split.reads_own_columns = has_own_columns && transpose_a;
    // A thread updates some rows of B. If it then multiplies by some columns, most of those come from other cores.
    if (is_plain) split.cycles += MachineModel::exchange_cycles(k * n * size_of(dtype));
    candidates.push_back(std::move(split));
  }
  if (is_plain) {
    candidates.push_back({"split-k", least, [=] { return best.kernel<&MatmulKernels::run_split_k>(); },
                          Partition::reduction, has_own_columns});
  }
  return candidates;
}

}  // namespace plait

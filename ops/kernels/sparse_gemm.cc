#include "plait/ops/kernels/sparse_gemm.h"

#include <array>
#include <bit>
#include <functional>
#include <numeric>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/kernels/sparse_gemm.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

// A row of C stays in registers while each nonzero of A adds a row of B to it. Each multiply-add then needs a load of
// its own, so B is cut into blocks that stay in the first-level cache while all rows of A go by.

/// A block of B has a row for each bit of a word.
constexpr int64_t kSparseTerms = 64;
constexpr int kMaxSparseVectors =
    std::min<int>(Isa::kRegisters - 4, tuning::kMaxSparseBlockBytes / kSparseTerms / sizeof(Vec<float>));
constexpr int64_t kSparseRowsAtOnce = 1024;

/// A NaN counts as nonzero.
HWY_INLINE hn::Mask<Tag<float>> is_nonzero(Vec<float> numbers) { return hn::Not(hn::Eq(numbers, splat(0.0F))); }

/// Gives each of A's rows a word, with a bit for each of its first `terms` elements that is not zero.
void mark_along_rows(const float* a, int64_t row_stride, int64_t rows, int64_t terms, uint64_t* words) {
  for (int64_t row = 0; row < rows; ++row, a += row_stride) {
    uint64_t word = 0;
    for_each_vector<float>(terms, [&](int64_t term, auto lanes) PLAIT_INLINE_LAMBDA {
      word |= uint64_t{lane_bits<float>(is_nonzero(lanes.load(a + term)))} << term;
    });
    words[row] = word;
  }
}

/// Does the same for an A whose columns are contiguous. It may write up to a vector of words more.
void mark_across_rows(const float* a, int64_t column_stride, int64_t rows, int64_t terms, uint64_t* words) {
  const Tag<uint32_t> d;
  for_each_vector<float>(rows, [&](int64_t row, auto lanes) PLAIT_INLINE_LAMBDA {
    uint32_t halves[2][kLanes<float>];
    for (int64_t half = 0; half < 2; ++half) {
      auto bits = hn::Zero(d);
      auto bit = hn::Set(d, 1);
      for (int64_t term = 32 * half, end = std::min(terms, term + 32); term < end; ++term, bit = hn::Add(bit, bit)) {
        const auto nonzero = hn::RebindMask(d, is_nonzero(lanes.load(a + term * column_stride + row)));
        bits = hn::Or(bits, hn::IfThenElseZero(nonzero, bit));
      }
      hn::StoreU(bits, d, halves[half]);
    }
    for (int64_t i = 0; i < kLanes<float>; ++i) words[row + i] = uint64_t{halves[1][i]} << 32 | halves[0][i];
  });
}

/// Computes a product whose B is one block, given the words that mark A's nonzeros.
template <int Vectors>
void multiply_sparse_block(const Gemm& block, bool transposed, const uint64_t* nonzero) {
  constexpr int64_t kWidth = Vectors * kLanes<float>;
  const Partial<float> last(block.n - kWidth + kLanes<float>);
  const auto along_row = [&](const auto& visit) PLAIT_INLINE_LAMBDA {
    PLAIT_UNROLLED
    for (int v = 0; v < Vectors - 1; ++v) visit(v, v * kLanes<float>, Whole<float>());
    visit(Vectors - 1, kWidth - kLanes<float>, last);
  };

  alignas(kCacheLine) float packed[kSparseTerms * kWidth];
  if (transposed) {
    LoopNest{{block.k, 1, kWidth}, {block.n, block.b_stride, 1}}.copy(DType::float32, block.b, packed);
  } else {
    const uint64_t needed = std::reduce(nonzero, nonzero + block.m, uint64_t{0}, std::bit_or());
    for (uint64_t left = needed; left != 0; left &= left - 1) {
      const int64_t term = std::countr_zero(left);
      const float* const from = static_cast<const float*>(block.b) + term * block.b_stride;
      along_row([&](int /*v*/, int64_t i, auto lanes)
                    PLAIT_INLINE_LAMBDA { Whole<float>().store(lanes.load(from + i), packed + term * kWidth + i); });
    }
  }

  // A vector's store may alias anything, so the loop works on copies of its settings.
  const int64_t a_row_stride = block.a_rows.stride;
  const int64_t a_column_stride = block.a_columns.stride;
  const int64_t c_stride = block.c_rows.stride;
  const auto* const bias = static_cast<const float*>(block.bias);
  const bool accumulate = block.accumulate;
  for (int64_t row = 0, rows = block.m; row < rows; ++row) {
    if (nonzero[row] == 0 && accumulate && bias == nullptr) continue;
    const float* const a = static_cast<const float*>(block.a) + row * a_row_stride;
    float* const c = static_cast<float*>(block.c) + row * c_stride;
    Vec<float> sums[Vectors];
    along_row([&](int v, int64_t i, auto /*lanes*/) PLAIT_INLINE_LAMBDA {
      sums[v] = splat(0.0F);
      if (i * sizeof(float) % kCacheLine == 0) __builtin_prefetch(c + c_stride + i, 1);
    });
    for (uint64_t left = nonzero[row]; left != 0; left &= left - 1) {
      const int64_t term = std::countr_zero(left);
      const Vec<float> from_a = splat(a[term * a_column_stride]);
      along_row([&](int v, int64_t i, auto /*lanes*/) PLAIT_INLINE_LAMBDA {
        sums[v] = hn::MulAdd(from_a, Whole<float>().load(packed + term * kWidth + i), sums[v]);
      });
    }
    const auto add = [&](const float* from) PLAIT_INLINE_LAMBDA {
      along_row([&](int v, int64_t i, auto lanes)
                    PLAIT_INLINE_LAMBDA { sums[v] = hn::Add(sums[v], lanes.load(from + i)); });
    };
    if (bias != nullptr) add(bias);
    if (accumulate) add(c);
    along_row([&](int v, int64_t i, auto lanes) PLAIT_INLINE_LAMBDA { lanes.store(sums[v], c + i); });
  }
}

template <int... Index>
constexpr auto list_sparse_kernels(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array{multiply_sparse_block<Index + 1>...};
}

void multiply_nonzeros(const Gemm& product, bool transposed) {
  static constexpr auto kKernels = list_sparse_kernels(std::make_integer_sequence<int, kMaxSparseVectors>());
  const EvenPieces panels(ceil_div(product.n, kLanes<float>), kMaxSparseVectors);
  const bool by_rows = product.a_columns.stride == 1;
  const int64_t rows_at_once = EvenPieces(product.m, kSparseRowsAtOnce).size(0);
  const int64_t terms_at_once = by_rows ? kSparseTerms : EvenPieces(product.k, kSparseTerms).size(0);
  const int64_t b_term_stride = transposed ? 1 : product.b_stride;
  const int64_t b_column_stride = transposed ? product.b_stride : 1;
  uint64_t nonzero[kSparseRowsAtOnce + kLanes<float>];
  Gemm block = product;
  for (int64_t row = 0; row < product.m; row += rows_at_once) {
    block.m = std::min(rows_at_once, product.m - row);
    for (int64_t term = 0; term < product.k; term += terms_at_once) {
      const float* const a = static_cast<const float*>(product.a) + product.a_rows[row] + product.a_columns[term];
      block.a = a;
      block.k = std::min(terms_at_once, product.k - term);
      block.accumulate = product.accumulate || term > 0;
      by_rows ? mark_along_rows(a, product.a_rows.stride, block.m, block.k, nonzero)
              : mark_across_rows(a, product.a_columns.stride, block.m, block.k, nonzero);
      for (int64_t panel = 0, column = 0; panel < panels.pieces; column += panels.size(panel++) * kLanes<float>) {
        block.n = std::min(panels.size(panel) * kLanes<float>, product.n - column);
        block.b = static_cast<const float*>(product.b) + term * b_term_stride + column * b_column_stride;
        block.c = static_cast<float*>(product.c) + product.c_rows[row] + column;
        block.bias = product.bias != nullptr && term == 0 ? static_cast<const float*>(product.bias) + column : nullptr;
        kKernels[panels.size(panel) - 1](block, transposed, nonzero);
      }
    }
  }
}

bool has_few_nonzeros(const Gemm& product, bool transposed) {
  const int64_t vectors = ceil_div(product.n, kLanes<float>);
  // The limit was fitted on processors that load as many vectors in a cycle as they multiply.
  if (!Isa::kAvx2 || vectors < tuning::kMinSparseVectors) return false;
  const double max_share = tuning::kMaxNonzeroShare * static_cast<double>(vectors) /
                               static_cast<double>(vectors + tuning::kVectorsPerNonzero) -
                           (transposed ? tuning::kRowsPerTransposition / static_cast<double>(product.m) : 0);

  const bool by_rows = product.a_columns.stride == 1;
  const int64_t lines = by_rows ? product.m : product.k;
  const int64_t last_start = (by_rows ? product.k : product.m) - kLanes<float>;
  const int64_t stride = by_rows ? product.a_rows.stride : product.a_columns.stride;
  constexpr int64_t kSamples = 32;
  constexpr int64_t kFirstSamples = 4;
  size_t nonzeros = 0;
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    // Most operands have no zeros at all, and should not pay for the whole sample.
    if (sample == kFirstSamples && nonzeros == kFirstSamples * kLanes<float>) return false;
    // An odd step visits each part of the lines once, and scatters the first few.
    const int64_t start = sample * 13 % kSamples * last_start / (kSamples - 1);
    const float* const from = static_cast<const float*>(product.a) + sample * lines / kSamples * stride + start;
    nonzeros += hn::CountTrue(Tag<float>(), is_nonzero(Whole<float>().load(from)));
  }
  return static_cast<double>(nonzeros) < max_share * kSamples * kLanes<float>;
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(has_few_nonzeros);
HWY_EXPORT(multiply_nonzeros);

}  // namespace

bool prefers_sparse_gemm(const Gemm& product, bool transposed) {
  // A line of A must hold the vector that is sampled.
  static_assert(tuning::kMinSparseSize * sizeof(float) >= kCacheLine);
  return product.dtype == DType::float32 && std::min(product.m, product.k) >= tuning::kMinSparseSize &&
         HWY_DYNAMIC_DISPATCH(has_few_nonzeros)(product, transposed);
}

void sparse_gemm(const Gemm& product, bool transposed) { HWY_DYNAMIC_DISPATCH(multiply_nonzeros)(product, transposed); }

}  // namespace plait
#endif

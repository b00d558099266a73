// Attention, a head at a time, and within a head a block of queries at a time. Each lane of a vector holds a query, so
// the scores of a block are [keys, queries], and the softmax never has to combine lanes.

#include "plait/ops/attention/attention_kernels.h"

#include <cstring>

#include "plait/graph/base/loop_nest.h"
#include "plait/ops/attention/attention_node.h"
#include "plait/ops/common/long_sums.h"
#include "plait/ops/noise/dropout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/attention/attention_kernels.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/transpose-inl.h"
#include "plait/ops/attention/small_product-inl.h"
#include "plait/ops/kernels/row_sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// A block has two *bands* of queries, each of which fills a vector.
template <class T>
constexpr int64_t kBlockQueries = 2 * kLanes<T>;

/// What a kernel knows before it is called.
struct AttentionPlan : AttentionNode {
  explicit AttentionPlan(const KernelSpec& spec)
      : AttentionNode(spec.node.inputs(), spec.node.attributes()),
        backward(!spec.node.type().results.empty()),
        drops(spec.training && probability != 0),
        read(spec.results) {
    if (masked) mask_strides = strides_of(spec.node.input(mask_input()).shape());
    if (biased) bias_strides = strides_of(spec.node.input(bias_input()).shape());
  }

  /// The strides of the rows, the heads and the queries, which are zero where the operand is broadcast.
  using Strides = std::array<int64_t, 3>;

  static Strides strides_of(const Shape& shape) {
    Strides strides{};
    for (int axis = 0; axis < 3; ++axis) {
      if (shape[axis] != Dim(1)) strides[axis] = Shape(shape.begin() + axis + 1, shape.end()).count();
    }
    return strides;
  }

  bool backward;
  bool drops;
  std::vector<size_t> read;
  Strides mask_strides{};
  Strides bias_strides{};
};

/// The scratch memory. Rows are padded to whole vectors, and what the padding holds never reaches a result.
template <class T>
struct HeadBuffers {
  /// With null `memory`, this only counts the bytes.
  HeadBuffers(const AttentionPlan& plan, std::byte* memory)
      : key_stride(round_up(plan.k.head_width, kLanes<T>)), value_stride(round_up(plan.v.head_width, kLanes<T>)) {
    const auto take = [&](int64_t count, bool needed = true) {
      T* const start = memory != nullptr ? reinterpret_cast<T*>(memory + bytes) : nullptr;
      if (needed) bytes += round_up(count * int64_t{sizeof(T)}, kCacheLine);
      return start;
    };
    constexpr int64_t kBlock = kBlockQueries<T>;
    const int64_t length = plan.k.length;
    keys = take(length * key_stride);
    values = take(length * value_stride);
    queries = take(kBlock * key_stride);
    transposed = take(kBlock * std::max(key_stride, value_stride));
    mixed = take(kBlock * std::max(key_stride, value_stride));
    scores = take(length * kBlock);
    upstream = take(kBlock * value_stride, plan.backward);
    for_scores = take(length * kBlock, plan.backward);
    for_keys = take(length * key_stride, plan.backward);
    for_values = take(length * value_stride, plan.backward);
    band = take(length * kLanes<T>, plan.masked || plan.biased || plan.drops);
    factors = take(length * kLanes<T>, plan.drops);
  }

  int64_t key_stride;
  int64_t value_stride;
  int64_t bytes = 0;
  T* keys;
  T* values;
  T* queries;     ///< Those of the block, scaled.
  T* transposed;  ///< The block's queries or upstream gradient, as [columns, queries].
  T* mixed;       ///< The block's result, or the gradient for its queries.
  T* scores;      ///< These become the weights.
  T* upstream;
  T* for_scores;
  T* for_keys;
  T* for_values;
  T* band;     ///< One band of a mask, a bias or dropout's factors, as [keys, queries].
  T* factors;  ///< Dropout's, as [queries, keys].
};

template <class T>
class AttentionRun {
 public:
  AttentionRun(const AttentionPlan& plan, const Call& call) : plan_(plan), call_(call), buffers_(plan, call.scratch) {}

  /// Parts share the blocks, so that one long sequence keeps them all busy.
  void forward() {
    const int64_t blocks = ceil_div(plan_.q.length, kBlock);
    const auto [begin, end] = call_.share(plan_.rows.at(call_.rows) * plan_.heads * blocks);
    for (int64_t item = begin; item < end; ++item) {
      if (item == begin || item % blocks == 0) start_head(item / blocks);
      start_block(item % blocks * kBlock);
      forward_block();
    }
  }

  void backward() {
    for (size_t i = 0; i < plan_.read.size(); ++i) results_[plan_.read[i]] = static_cast<T*>(call_.outputs[i]);
    const int64_t length = plan_.k.length;
    const auto [begin, end] = call_.share(plan_.rows.at(call_.rows) * plan_.heads);
    for (int64_t head = begin; head < end; ++head) {
      start_head(head);
      std::memset(buffers_.for_keys, 0, length * buffers_.key_stride * sizeof(T));
      std::memset(buffers_.for_values, 0, length * buffers_.value_stride * sizeof(T));
      for (int64_t first = 0; first < plan_.q.length; first += kBlock) {
        start_block(first);
        backward_block();
      }
      store_gradient(plan_.k, 0, length, buffers_.for_keys, 1);
      store_gradient(plan_.v, 0, length, buffers_.for_values, 1);
    }
  }

 private:
  using Operand = AttentionNode::Operand;
  static constexpr int64_t kBand = kLanes<T>;
  static constexpr int64_t kBlock = kBlockQueries<T>;
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  static HWY_INLINE Vec<T> load(const T* from) { return Whole<T>().load(from); }
  static HWY_INLINE void store(Vec<T> vector, T* to) { Whole<T>().store(vector, to); }
  static int64_t padded(const Operand& operand) { return round_up(operand.head_width, kLanes<T>); }

  /// Where the current head starts at a position of an operand.
  int64_t offset(const Operand& operand, int64_t position) const {
    return (row_ * operand.length + position) * operand.stride + operand.begin + head_ * operand.head_width;
  }

  /// The layout of the result, and of the upstream gradient, which is the last input.
  Operand result_layout() const {
    return {plan_.input_count(), plan_.q.length, 0, plan_.v.head_width, plan_.heads * plan_.v.head_width};
  }

  /// Copies some positions of the head, times a factor, into padded rows.
  HWY_NOINLINE void pack(const Operand& operand, int64_t first, int64_t count, T* to, T factor) const {
    const T* const from = call_.in<T>(operand.source) + offset(operand, first);
    const int64_t from_stride = operand.stride;
    const int64_t to_stride = padded(operand);
    for_each_vector<T>(operand.head_width, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      for (int64_t row = 0; row < count; ++row) {
        store(hn::Mul(lanes.load(from + row * from_stride + i), splat(factor)), to + row * to_stride + i);
      }
    });
  }

  /// Does the reverse, with a factor for each row, or with a stride of zero one for all.
  HWY_NOINLINE void unpack(const Operand& operand, int64_t first, int64_t count, const T* from, T* array,
                           const T* factors, int64_t factor_stride) const {
    T* const to = array + offset(operand, first);
    const int64_t from_stride = padded(operand);
    const int64_t to_stride = operand.stride;
    for_each_vector<T>(operand.head_width, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      for (int64_t row = 0; row < count; ++row) {
        const Vec<T> factor = splat(factors[row * factor_stride]);
        lanes.store(hn::Mul(load(from + row * from_stride + i), factor), to + row * to_stride + i);
      }
    });
  }

  void store_gradient(const Operand& operand, int64_t first, int64_t count, const T* from, T factor) const {
    if (T* const array = results_[operand.source]) unpack(operand, first, count, from, array, &factor, 0);
  }

  void start_head(int64_t number) {
    row_ = number / plan_.heads;
    head_ = number % plan_.heads;
    pack(plan_.k, 0, plan_.k.length, buffers_.keys, 1);
    pack(plan_.v, 0, plan_.k.length, buffers_.values, 1);
  }

  /// Computes the block's scores, before any mask.
  void start_block(int64_t first) {
    first_ = first;
    count_ = std::min(kBlock, plan_.q.length - first);
    bands_ = ceil_div(count_, kBand);
    for (int64_t band = 0; band < bands_; ++band) {
      const int64_t last = first + std::min(count_, (band + 1) * kBand);
      seen_[band] = plan_.causal ? std::min(plan_.k.length, last) : plan_.k.length;
    }
    pack(plan_.q, first, count_, buffers_.queries, static_cast<T>(plan_.scale));
    dot_with_block(buffers_.keys, buffers_.queries, plan_.k, buffers_.scores);
  }

  /// Calls `body(first_key, keys, first_query)` for the keys that all bands see, and for those that only the second
  /// does.
  template <class Body>
  HWY_INLINE void for_each_span(const Body& body) const {
    for (int64_t band = 0, key = 0; band < bands_; key = seen_[band++]) {
      if (seen_[band] > key) body(key, seen_[band] - key, band * kBand);
    }
  }

  /// Computes to[key, query] = by_key[key]·by_query[query].
  HWY_NOINLINE void dot_with_block(const T* by_key, const T* by_query, const Operand& operand, T* to) const {
    const int64_t stride = padded(operand);
    T* const transposed = buffers_.transposed;
    for (int64_t query = 0; query < count_; query += kBand) {
      for (int64_t column = 0; column < stride; column += kLanes<T>) {
        Vec<T> square[kBand];
        PLAIT_UNROLLED
        for (int64_t i = 0; i < kBand; ++i) square[i] = load(by_query + (query + i) * stride + column);
        transpose_registers<T>(square);
        PLAIT_UNROLLED
        for (int64_t i = 0; i < kBand; ++i) store(square[i], transposed + (column + i) * kBlock + query);
      }
    }
    for_each_span([&](int64_t key, int64_t keys, int64_t query) HWY_ATTR {
      multiply_small<T>({keys, bands_ - query / kBand, operand.head_width, by_key + key * stride, stride, 1,
                         transposed + query, kBlock, to + key * kBlock + query, kBlock, false});
    });
  }

  /// Computes mixed[query] = Σ weights[key, query] · by_key[key].
  void mix_keys(const T* weights, const T* by_key, int64_t stride) const {
    for_each_span([&](int64_t first, int64_t keys, int64_t query) HWY_ATTR {
      for (int64_t key = first; key < first + keys; key += kMaxSequentialTerms) {
        multiply_small<T>({count_ - query, stride / kLanes<T>, std::min(kMaxSequentialTerms, first + keys - key),
                           weights + key * kBlock + query, 1, kBlock, by_key + key * stride, stride,
                           buffers_.mixed + query * stride, stride, key > 0});
      }
    });
  }

  /// Computes to[key] += Σ weights[key, query] · by_query[query].
  void mix_queries(const T* weights, const T* by_query, int64_t stride, T* to) const {
    for_each_span([&](int64_t key, int64_t keys, int64_t query) HWY_ATTR {
      multiply_small<T>({keys, stride / kLanes<T>, count_ - query, weights + key * kBlock + query, kBlock, 1,
                         by_query + query * stride, stride, to + key * stride, stride, true});
    });
  }

  int64_t queries_in(int64_t band) const { return std::min(kBand, count_ - band * kBand); }

  /// Puts a matrix [queries, keys] into `buffers_.band`.
  void load_band(int64_t band, const T* from, int64_t stride) const {
    if (stride != 0) {
      return LoopNest{{seen_[band], 1, kBand}, {queries_in(band), stride, 1}}.copy(dtype_of<T>, from, buffers_.band);
    }
    for (int64_t key = 0; key < seen_[band]; ++key) store(splat(from[key]), buffers_.band + key * kBand);
  }

  void load_band(int64_t band, size_t input, const AttentionPlan::Strides& strides) const {
    const int64_t start = row_ * strides[0] + head_ * strides[1] + (first_ + band * kBand) * strides[2];
    load_band(band, call_.in<T>(input) + start, strides[2]);
  }

  /// The position of a band's first score among those of the rows from `first_row` on.
  int64_t score_position(int64_t band, int64_t first_row) const {
    return (((first_row + row_) * plan_.heads + head_) * plan_.q.length + first_ + band * kBand) * plan_.k.length;
  }

  /// Loads what a dropout node on all the weights would multiply them by.
  void load_dropout(int64_t band) const {
    const int64_t count = queries_in(band) * plan_.k.length;
    for (int64_t key = 0; key < plan_.k.length; ++key) store(splat<T>(1), buffers_.factors + key * kBand);
    const int64_t first = score_position(band, plan_.rows.batched ? plan_.rows.at(call_.first_row) : 0);
    drop_elements(dtype_of<T>, buffers_.factors, buffers_.factors, first, count, plan_.probability,
                  call_.random.fork(plan_.stream));
    load_band(band, buffers_.factors, plan_.k.length);
  }

  /// Replaces each vector of a band by `formula(vector, loaded)`, where `loaded` is from `buffers_.band`.
  template <class Formula>
  HWY_INLINE void combine(int64_t band, T* matrix, const Formula& formula) const {
    const T* const loaded = buffers_.band;
    for (int64_t key = 0, end = seen_[band]; key < end; ++key) {
      T* const at = matrix + key * kBlock + band * kBand;
      store(formula(load(at), load(loaded + key * kBand)), at);
    }
  }

  void drop(int64_t band, T* matrix) const {
    combine(band, matrix, [](Vec<T> x, Vec<T> factor) HWY_ATTR { return hn::Mul(x, factor); });
  }

  void fill_masked(int64_t band, T* matrix, T fill) const {
    load_band(band, plan_.mask_input(), plan_.mask_strides);
    combine(band, matrix,
            [=](Vec<T> x, Vec<T> mask) HWY_ATTR { return hn::IfThenElse(hn::Eq(mask, splat<T>(0)), splat(fill), x); });
  }

  /// Adds the bias and hides keys, and returns each query's largest score. That is finite if the query sees no key.
  Vec<T> finish_scores(int64_t band) const {
    T* const scores = buffers_.scores + band * kBand;
    const int64_t keys = seen_[band];
    if (plan_.biased) {
      load_band(band, plan_.bias_input(), plan_.bias_strides);
      combine(band, buffers_.scores, [](Vec<T> score, Vec<T> bias) HWY_ATTR { return hn::Add(score, bias); });
    }
    if (plan_.masked) fill_masked(band, buffers_.scores, static_cast<T>(plan_.fill));
    for (int64_t query = first_ + band * kBand, key = query + 1; plan_.causal && key < keys; ++key) {
      T* const at = scores + key * kBlock;
      store(hn::IfThenElse(hn::FirstN(Tag<T>(), key - query), splat(-kInfinity), load(at)), at);
    }
    Vec<T> even = splat(std::numeric_limits<T>::lowest());
    Vec<T> odd = load(scores + (keys - 1) * kBlock);
    for (int64_t key = 0; key + 1 < keys; key += 2) {
      even = hn::Max(even, load(scores + key * kBlock));
      odd = hn::Max(odd, load(scores + (key + 1) * kBlock));
    }
    return hn::Max(even, odd);
  }

  /// Turns a band's scores into weights that are yet to be divided by their sum. It returns the inverse of that sum, or
  /// zero for a query that sees no key. The backward pass also gets the weighted sum of the weights' gradients.
  template <bool Backward>
  HWY_INLINE Vec<T> exponentiate(int64_t band, Vec<T>& weighted) const {
    const Vec<T> largest = finish_scores(band);
    T* const scores = buffers_.scores + band * kBand;
    const T* const for_weights = buffers_.for_scores + (Backward ? band * kBand : 0);
    Vec<T> total = splat<T>(0);
    for (int64_t first = 0, keys = seen_[band]; first < keys; first += kMaxSequentialTerms) {
      Vec<T> sum = splat<T>(0);
      Vec<T> dot = splat<T>(0);
      for (int64_t at = first * kBlock, end = std::min(keys, first + kMaxSequentialTerms) * kBlock; at < end;
           at += kBlock) {
        const Vec<T> weight = exp_of_nonpositive<T>(hn::Sub(load(scores + at), largest));
        store(weight, scores + at);
        sum = hn::Add(sum, weight);
        if constexpr (Backward) dot = hn::MulAdd(weight, load(for_weights + at), dot);
      }
      total = hn::Add(total, sum);
      weighted = hn::Add(weighted, dot);
    }
    return hn::IfThenZeroElse(hn::Eq(total, splat<T>(0)), hn::Div(splat<T>(1), total));
  }

  void forward_block() const {
    T inverse_sums[kBlock];
    for (int64_t band = 0; band < bands_; ++band) {
      Vec<T> unused = splat<T>(0);
      store(exponentiate<false>(band, unused), inverse_sums + band * kBand);
      if (!plan_.drops) continue;
      load_dropout(band);
      drop(band, buffers_.scores);
    }
    mix_keys(buffers_.scores, buffers_.values, buffers_.value_stride);
    unpack(result_layout(), first_, count_, buffers_.mixed, call_.out<T>(), inverse_sums, 1);
  }

  /// Leaves the weights in `scores`, and turns their gradient in `for_scores` into that for the scores.
  void differentiate_softmax(int64_t band) const {
    if (plan_.drops) {
      load_dropout(band);
      drop(band, buffers_.for_scores);
    }
    Vec<T> weighted = splat<T>(0);
    const Vec<T> inverse_sum = exponentiate<true>(band, weighted);
    const Vec<T> mean = hn::Mul(weighted, inverse_sum);
    T* const scores = buffers_.scores + band * kBand;
    T* const for_scores = buffers_.for_scores + band * kBand;
    for (int64_t at = 0, end = seen_[band] * kBlock; at < end; at += kBlock) {
      const Vec<T> weight = hn::Mul(load(scores + at), inverse_sum);
      store(weight, scores + at);
      store(hn::Mul(weight, hn::Sub(load(for_scores + at), mean)), for_scores + at);
    }
    if (plan_.drops) {
      // A mask or a bias has taken the place of the factors.
      if (plan_.masked || plan_.biased) load_band(band, buffers_.factors, plan_.k.length);
      drop(band, buffers_.scores);
    }
    if (plan_.masked && plan_.fill != kHiddenScore) fill_masked(band, buffers_.for_scores, 0);
    if (T* const for_bias = results_[plan_.parts.size()]) {
      T* const to = for_bias + score_position(band, 0);
      if (seen_[band] < plan_.k.length) std::memset(to, 0, queries_in(band) * plan_.k.length * sizeof(T));
      LoopNest{{queries_in(band), 1, plan_.k.length}, {seen_[band], kBlock, 1}}.copy(dtype_of<T>, for_scores, to);
    }
  }

  void backward_block() const {
    pack(result_layout(), first_, count_, buffers_.upstream, 1);
    dot_with_block(buffers_.values, buffers_.upstream, plan_.v, buffers_.for_scores);
    for (int64_t band = 0; band < bands_; ++band) differentiate_softmax(band);
    mix_queries(buffers_.scores, buffers_.upstream, buffers_.value_stride, buffers_.for_values);
    mix_queries(buffers_.for_scores, buffers_.queries, buffers_.key_stride, buffers_.for_keys);
    mix_keys(buffers_.for_scores, buffers_.keys, buffers_.key_stride);
    store_gradient(plan_.q, first_, count_, buffers_.mixed, static_cast<T>(plan_.scale));
  }

  const AttentionPlan& plan_;
  const Call& call_;
  HeadBuffers<T> buffers_;
  std::array<T*, 4> results_{};  // A result that nothing reads is null.
  int64_t row_ = 0;
  int64_t head_ = 0;
  int64_t first_ = 0;  // The block has `count_` queries from this one on.
  int64_t count_ = 0;
  int64_t bands_ = 0;
  std::array<int64_t, 2> seen_{};  // No query of a band sees a key from this one on.
};

template <class T>
void run_attention(const AttentionPlan& plan, const Call& call) {
  AttentionRun<T> run(plan, call);
  plan.backward ? run.backward() : run.forward();
}

Kernel attention_kernel_for_cpu(const KernelSpec& spec) {
  const AttentionPlan plan(spec);
  return visit_real(spec.precision, [&]<class T>(T) HWY_ATTR {
    return Kernel{.run = [plan](const Call& call) HWY_ATTR { run_attention<T>(plan, call); },
                  .scratch_bytes = HeadBuffers<T>(plan, nullptr).bytes,
                  .divisible = true};
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(attention_kernel_for_cpu);

}  // namespace

Kernel attention_kernel(const KernelSpec& spec) { return HWY_DYNAMIC_DISPATCH(attention_kernel_for_cpu)(spec); }

}  // namespace plait
#endif

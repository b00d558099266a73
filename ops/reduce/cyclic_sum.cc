#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/tuning.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/common/long_sums.h"
#include "plait/ops/reduce/reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/reduce/cyclic_sum.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// `count` runs of `length` elements, which start `stride` apart.
struct Runs {
  int64_t count;
  int64_t stride;
  int64_t length;
};

template <class T, class... Terms>
void add_runs(Runs runs, T* to, const Terms*... terms) {
  const int64_t end = runs.count * runs.stride;
  if (runs.length == 1) {
    for (int64_t i = 0; i < end; i += runs.stride) to[i] = (... + terms[i]);
    return;
  }
  for (int64_t start = 0; start < end; start += runs.stride) {
    for_each_vector<T>(runs.length, [=](int64_t i, auto lanes) HWY_ATTR {
      const Vec<T> vectors[] = {lanes.load(terms + start + i)...};
      Vec<T> sum = vectors[0];
      for (size_t term = 1; term < sizeof...(terms); ++term) sum = hn::Add(sum, vectors[term]);
      lanes.store(sum, to + start + i);
    });
  }
}

/// Sums the runs that start at `term(0)` to `term(count - 1)`, up to three in each pass.
template <class T, class Term>
HWY_INLINE void add_terms(Runs runs, T* to, int64_t count, const Term& term) {
  if (count == 1) add_runs(runs, to, term(0));
  for (int64_t next = 1; next < count; next += 2) {
    const T* so_far = next == 1 ? term(0) : to;
    if (next + 1 < count) {
      add_runs(runs, to, so_far, term(next), term(next + 1));
    } else {
      add_runs(runs, to, so_far, term(next));
    }
  }
}

/// Sums in one long run, as if each ring went on into the next. Then it redoes the positions that wrap around.
template <class T>
void sum_rings(const T* from, T* to, AxisSplit split, int64_t first, int64_t count) {
  const int64_t ring = split.size * split.inner;
  const int64_t head = std::max<int64_t>(0, -first);
  const int64_t tail = std::max<int64_t>(0, first + count - 1);
  if (head + tail < split.size) {
    const int64_t length = split.outer * ring - (head + tail) * split.inner;
    add_terms({1, length, length}, to + head * split.inner, count,
              [&](int64_t k) { return from + (head + first + k) * split.inner; });
  }
  for (int64_t i = 0; i < split.size; ++i) {
    if (i >= head && i < split.size - tail) continue;
    add_terms({split.outer, ring, split.inner}, to + i * split.inner, count,
              [&](int64_t k) { return from + (i + first + k + split.size) % split.size * split.inner; });
  }
}

void sum_real_rings(DType dtype, const void* from, void* to, AxisSplit split, int64_t first, int64_t count) {
  visit_real(dtype, [=]<class T>(T)
                        HWY_ATTR { sum_rings(static_cast<const T*>(from), static_cast<T*>(to), split, first, count); });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(sum_real_rings);

/// The node's "first", moved by whole turns so that the fewest positions wrap around.
int64_t nearest_first(const Value& node) {
  const int64_t size = node.shape().fixed(axis_of(node));
  const int64_t first = (node.attributes().get<int64_t>("first") % size + size) % size;
  return 2 * first + node.attributes().get<int64_t>("count") > size + 1 ? first - size : first;
}

class CyclicSum : public Op {
 public:
  CyclicSum() : Op("cyclic_sum") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    const Value& x = application.inputs[0];
    const int axis = fixed_axis_of(application);
    const auto first = application.attributes.get<int64_t>("first");
    const auto count = application.attributes.get<int64_t>("count");
    if (count < 1 || count > x.shape().fixed(axis)) {
      fail("axis ", axis, " of ", x, " does not have ", count, " neighbours to sum from ", first);
    }
    return x.type();
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    const auto count = node.attributes().get<int64_t>("count");
    return cyclic_sum(upstream, axis_of(node), 1 - count - nearest_first(node), count);
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    if (spec.node.attributes().get<int64_t>("count") > kMaxSequentialTerms && spec.precision == DType::float32)
      return kernel_in_double(spec);
    const auto run = [dtype = spec.precision, shape = spec.node.shape(), axis = axis_of(spec.node),
                      first = nearest_first(spec.node),
                      count = spec.node.attributes().get<int64_t>("count")](const Call& call) {
      AxisSplit split(shape, axis, call.rows);
      const int64_t ring = split.size * split.inner;
      const int64_t rings_per_block = std::max<int64_t>(1, tuning::kCyclicSumBlockBytes / (ring * size_of(dtype)));
      const auto [begin, end] = call.share(split.outer);
      for (int64_t at = begin; at < end; at += rings_per_block) {
        split.outer = std::min(rings_per_block, end - at);
        const void* from = advance(call.inputs[0], dtype, at * ring);
        HWY_DYNAMIC_DISPATCH(sum_real_rings)(dtype, from, advance(call.output, dtype, at * ring), split, first, count);
      }
    };
    return {.run = run, .divisible = true};
  }
};

const CyclicSum kCyclicSum;

}  // namespace

Value cyclic_sum(const Arg& x, int64_t axis, int64_t first, int64_t count) {
  const Composite composite("cyclic_sum", x);
  return apply(kCyclicSum, x, {}, {{"axis", int64_t{composite.axis(x, axis)}}, {"first", first}, {"count", count}});
}

}  // namespace plait
#endif

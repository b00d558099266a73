#include "plait/ops/loss/softmax_kernels.h"

#include "plait/graph/base/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/loss/softmax_kernels.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/row_sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// A few rows of a call, each of whose numbers share one vector with those of the others.
template <class T>
struct ClassRows {
  const T* row_of(size_t input, int64_t row) const { return call.in<T>(input) + (first + row) * classes; }
  T* output(int64_t row) const { return call.out<T>() + (first + row) * classes; }
  int64_t label(int64_t row) const { return call.in<int64_t>(1)[first + row]; }

  Vec<T> maxima() const {
    const Vec<T> lowest = splat(-std::numeric_limits<T>::infinity());
    RowVectors<T> all;
    for (int64_t row = 0; row < rows; ++row) {
      const T* const logits = row_of(0, row);
      Vec<T> largest = lowest;
      for_each_vector<T>(classes, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
        largest = hn::Max(largest, lanes.or_else(lanes.load(logits + i), lowest));
      });
      all.of_row[row] = largest;
    }
    return all.maxima(rows);
  }

  /// The sum of exp(logit - maximum) in each row. With `Keep`, the terms go to the output.
  template <bool Keep>
  Vec<T> sums_of_exps(const RowNumbers<T>& largest) const {
    RowVectors<T> all;
    for (int64_t row = 0; row < rows; ++row) {
      const T* const logits = row_of(0, row);
      T* const to = Keep ? output(row) : nullptr;
      const Vec<T> shift = splat(largest[row]);
      Vec<T> total;
      sum_along<T, 1>(classes, &total, [&](int64_t i, auto lanes, Vec<T>* sums) PLAIT_INLINE_LAMBDA {
        const Vec<T> term = exp_of_nonpositive<T>(hn::Sub(lanes.load(logits + i), shift));
        if constexpr (Keep) lanes.store(term, to + i);
        sums[0] = hn::Add(sums[0], lanes.or_else(term, splat<T>(0)));
      });
      all.of_row[row] = total;
    }
    return all.sums(rows);
  }

  void scale_output(int64_t row, T factor) const {
    T* const to = output(row);
    for_each_vector<T>(classes, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
      lanes.store(hn::Mul(lanes.load(to + i), splat(factor)), to + i);
    });
  }

  /// Writes the exponentials, and returns what turns each row of them into probabilities.
  Vec<T> inverse_sums() const { return hn::Div(splat<T>(1), sums_of_exps<true>(RowNumbers<T>(maxima()))); }

  void softmax() const {
    const RowNumbers<T> factors(inverse_sums());
    for (int64_t row = 0; row < rows; ++row) scale_output(row, factors[row]);
  }

  /// With a stride of zero, all rows share one upstream gradient.
  void label_surprise_backward(int64_t upstream_stride) const {
    const RowNumbers<T> factors(inverse_sums());
    for (int64_t row = 0; row < rows; ++row) {
      const T upstream = call.in<T>(2)[(first + row) * upstream_stride];
      T& at_label = output(row)[label(row)];
      const T error = at_label * factors[row] - 1;
      scale_output(row, factors[row] * upstream);
      at_label = error * upstream;
    }
  }

  void logarithms(bool at_labels) const {
    const RowNumbers<T> largest(maxima());
    const RowNumbers<T> logs(log_of(Tag<T>(), sums_of_exps<false>(largest)));
    for (int64_t row = 0; row < rows; ++row) {
      const T* const logits = row_of(0, row);
      if (at_labels) {
        call.out<T>()[first + row] = logs[row] - (logits[label(row)] - largest[row]);
        continue;
      }
      T* const to = output(row);
      for_each_vector<T>(classes, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
        lanes.store(hn::Sub(hn::Sub(lanes.load(logits + i), splat(largest[row])), splat(logs[row])), to + i);
      });
    }
  }

  /// The inputs are the upstream gradient, and the result of the forward op.
  template <bool Logarithm>
  void backward() const {
    RowVectors<T> all;
    for (int64_t row = 0; row < rows; ++row) {
      const T* const g = row_of(0, row);
      const T* const y = row_of(1, row);
      Vec<T> total;
      sum_along<T, 1>(classes, &total, [&](int64_t i, auto lanes, Vec<T>* sums) PLAIT_INLINE_LAMBDA {
        sums[0] = hn::MulAdd(lanes.load(g + i), Logarithm ? splat<T>(1) : lanes.load(y + i), sums[0]);
      });
      all.of_row[row] = total;
    }
    const RowNumbers<T> totals(all.sums(rows));
    for (int64_t row = 0; row < rows; ++row) {
      const T* const g = row_of(0, row);
      const T* const y = row_of(1, row);
      T* const to = output(row);
      const Vec<T> total = splat(totals[row]);
      for_each_vector<T>(classes, [&](int64_t i, auto lanes) PLAIT_INLINE_LAMBDA {
        if constexpr (Logarithm) {
          lanes.store(hn::NegMulAdd(exp_of(Tag<T>(), lanes.load(y + i)), total, lanes.load(g + i)), to + i);
        } else {
          lanes.store(hn::Mul(lanes.load(y + i), hn::Sub(lanes.load(g + i), total)), to + i);
        }
      });
    }
  }

  void compute(SoftmaxResult result, int64_t upstream_stride) const {
    switch (result) {
      case SoftmaxResult::softmax:
        return softmax();
      case SoftmaxResult::log_softmax:
      case SoftmaxResult::label_surprise:
        return logarithms(result == SoftmaxResult::label_surprise);
      case SoftmaxResult::softmax_backward:
        return backward<false>();
      case SoftmaxResult::log_softmax_backward:
        return backward<true>();
      case SoftmaxResult::label_surprise_backward:
        return label_surprise_backward(upstream_stride);
    }
  }

  const Call& call;
  int64_t classes;
  int64_t first;
  int64_t rows;
};

void compute_class_rows(DType dtype, SoftmaxResult result, const Call& call, int64_t count, int64_t classes,
                        int64_t upstream_stride) {
  visit_real(dtype, [&]<class T>(T) HWY_ATTR {
    const auto [begin, end] = call.share(count);
    const int64_t block = rows_in_block<T>(classes);
    for (int64_t first = begin; first < end; first += block) {
      ClassRows<T>{call, classes, first, std::min(block, end - first)}.compute(result, upstream_stride);
    }
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(compute_class_rows);

}  // namespace

void check_labels(std::span<const int64_t> labels, int64_t classes) {
  for (const int64_t label : labels) {
    if (label < 0 || label >= classes) fail("the label ", label, " is not one of the classes 0 to ", classes - 1);
  }
}

Kernel softmax_kernel(const KernelSpec& spec, SoftmaxResult result) {
  const Value& node = spec.node;
  const bool has_labels = node.input_count() > 1 && node.input(1).type().kind == Kind::integer;
  const int64_t upstream_stride = node.input_count() > 2 && node.input(2).rank() > 0 ? 1 : 0;
  const auto run = [=, dtype = spec.precision, shape = node.input(0).shape()](const Call& call) {
    const int64_t classes = shape.back().at(call.rows);
    const int64_t count = shape.count(call.rows) / classes;
    if (has_labels) check_labels(std::span(call.in<int64_t>(1), count), classes);
    HWY_DYNAMIC_DISPATCH(compute_class_rows)(dtype, result, call, count, classes, upstream_stride);
  };
  return {.run = run, .divisible = true};
}

}  // namespace plait
#endif

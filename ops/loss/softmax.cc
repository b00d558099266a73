#include "plait/ops/loss/softmax.h"

#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/exponential.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/reduce/reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/loss/softmax.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

// Rows are often shorter than a vector, so exp and log run across a block of them and not along each.
constexpr int64_t kBlockRows = 64;

/// A block of rows of logits, each shifted by its maximum and exponentiated.
template <class T>
struct Exponentials {
  Exponentials(const T* logits, int64_t rows, int64_t classes, T* exps) {
    const Vec<T> lowest = splat(-std::numeric_limits<T>::infinity());
    for (int64_t row = 0; row < rows; ++row) {
      const T* from = logits + row * classes;
      Vec<T> largest = lowest;
      for_each_vector<T>(classes, [&](int64_t i, auto lanes) HWY_ATTR {
        largest = hn::Max(largest, lanes.or_else(lanes.load(from + i), lowest));
      });
      largest = hn::MaxOfLanes(Tag<T>(), largest);
      maxima[row] = hn::GetLane(largest);
      for_each_vector<T>(classes, [&](int64_t i, auto lanes) HWY_ATTR {
        lanes.store(hn::Sub(lanes.load(from + i), largest), exps + row * classes + i);
      });
    }
    for_each_vector<T>(rows * classes, [&](int64_t i, auto lanes)
                                           HWY_ATTR { lanes.store(exp_of(Tag<T>(), lanes.load(exps + i)), exps + i); });
    for (int64_t row = 0; row < rows; ++row) {
      // Runs are summed in vectors and their sums in double, so that many classes lose no digits.
      constexpr int64_t kRun = 32 * kLanes<T>;
      double total = 0;
      for (int64_t first = 0; first < classes; first += kRun) {
        const T* const run = exps + row * classes + first;
        Vec<T> sum = splat<T>(0);
        for_each_vector<T>(std::min(kRun, classes - first),
                           [&](int64_t i, auto lanes) HWY_ATTR { sum = hn::Add(sum, lanes.load(run + i)); });
        total += sum_of_lanes<T>(sum);
      }
      sums[row] = static_cast<T>(total);
    }
  }

  void take_log_of_sums(int64_t rows) {
    for_each_vector<T>(
        rows, [&](int64_t i, auto lanes) HWY_ATTR { lanes.store(log_of(Tag<T>(), lanes.load(sums + i)), sums + i); });
  }

  T maxima[kBlockRows];
  T sums[kBlockRows];
};

/// Calls `finish(block, first_row, rows)` for the blocks of a call's share of `count` rows.
template <class T, class Finish>
void for_each_block(const Call& call, int64_t count, int64_t classes, const Finish& finish) {
  const auto [begin, end] = call.share(count);
  for (int64_t first = begin; first < end; first += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, end - first);
    Exponentials<T> block(call.in<T>(0) + first * classes, rows, classes, reinterpret_cast<T*>(call.scratch));
    finish(block, first, rows);
  }
}

void softmax_rows(DType dtype, const Call& call, int64_t count, int64_t classes) {
  visit_real(dtype, [&]<class T>(T) HWY_ATTR {
    for_each_block<T>(call, count, classes, [&](Exponentials<T>& block, int64_t first, int64_t rows) HWY_ATTR {
      for (int64_t row = 0; row < rows; ++row) {
        const T* exps = reinterpret_cast<T*>(call.scratch) + row * classes;
        T* to = call.out<T>() + (first + row) * classes;
        const Vec<T> sum = splat(block.sums[row]);
        for_each_vector<T>(
            classes, [&](int64_t i, auto lanes) HWY_ATTR { lanes.store(hn::Div(lanes.load(exps + i), sum), to + i); });
      }
    });
  });
}

void log_softmax_rows(DType dtype, const Call& call, int64_t count, int64_t classes) {
  visit_real(dtype, [&]<class T>(T) HWY_ATTR {
    for_each_block<T>(call, count, classes, [&](Exponentials<T>& block, int64_t first, int64_t rows) HWY_ATTR {
      block.take_log_of_sums(rows);
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t start = (first + row) * classes;
        for_each_vector<T>(classes, [&](int64_t i, auto lanes) HWY_ATTR {
          const Vec<T> shifted = hn::Sub(lanes.load(call.in<T>(0) + start + i), splat(block.maxima[row]));
          lanes.store(hn::Sub(shifted, splat(block.sums[row])), call.out<T>() + start + i);
        });
      }
    });
  });
}

/// The caller must have checked the labels.
void negative_log_likelihood_rows(DType dtype, const Call& call, int64_t count, int64_t classes) {
  visit_real(dtype, [&]<class T>(T) HWY_ATTR {
    for_each_block<T>(call, count, classes, [&](Exponentials<T>& block, int64_t first, int64_t rows) HWY_ATTR {
      block.take_log_of_sums(rows);
      for (int64_t row = 0; row < rows; ++row) {
        const T logit = call.in<T>(0)[(first + row) * classes + call.in<int64_t>(1)[first + row]];
        call.out<T>()[first + row] = block.sums[row] - (logit - block.maxima[row]);
      }
    });
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(log_softmax_rows);
HWY_EXPORT(negative_log_likelihood_rows);

using RowFunction = void (*)(DType dtype, const Call& call, int64_t count, int64_t classes);

Shape all_but_last(const Shape& shape) { return {shape.begin(), shape.end() - 1}; }

Shape with_last(Shape shape, int64_t size) {
  shape.emplace_back(size);
  return shape;
}

void check_labels(const int64_t* labels, int64_t count, int64_t classes) {
  for (const int64_t label : std::span(labels, count)) {
    if (label < 0 || label >= classes) fail("the label ", label, " is not one of the classes 0 to ", classes - 1);
  }
}

/// An op that works along the last axis of its first input.
class OverClasses : public Op {
 public:
  using Op::Op;

  BatchRule batch_rule(const Value& node) const override {
    return node.input(0).shape().back().batched ? BatchRule::whole : BatchRule::row_wise;
  }

  double flops(const Value& node, int64_t batch_size) const override { return 40 * Op::flops(node, batch_size); }

 protected:
  static void check_logits(const Value& logits) {
    if (logits.type().kind != Kind::real || logits.rank() == 0)
      fail(logits, " must hold reals, with an axis of classes");
  }

  static Kernel row_kernel(const KernelSpec& spec, RowFunction function) {
    const Shape& shape = spec.node.input(0).shape();
    const Shape counted = all_but_last(shape);
    const int64_t block = std::min(counted.count(spec.rows), HWY_NAMESPACE::kBlockRows) * shape.back().at(spec.rows);
    return {.run = [=, dtype = spec.precision, classes = shape.back()](
                       const Call& call) { function(dtype, call, counted.count(call.rows), classes.at(call.rows)); },
            .scratch_bytes = block * size_of(spec.precision),
            .divisible = true};
  }
};

class Softmax : public OverClasses {
 public:
  explicit Softmax(bool logarithm) : OverClasses(logarithm ? "log_softmax" : "softmax"), logarithm_(logarithm) {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    check_logits(application.inputs[0]);
    return application.inputs[0].type();
  }

  Value gradient(const Value& y, const Value& g, size_t /*index*/) const override {
    return logarithm_ ? g - exp(y) * sum(g, {-1}, true) : y * (g - sum(g * y, {-1}, true));
  }

  Kernel kernel(const KernelSpec& spec) const override {
    return row_kernel(spec, logarithm_ ? HWY_DYNAMIC_DISPATCH(log_softmax_rows) : HWY_DYNAMIC_DISPATCH(softmax_rows));
  }

 private:
  bool logarithm_;
};

class LabelSurprise : public OverClasses {
 public:
  LabelSurprise() : OverClasses("label_surprise") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(2);
    const Value& logits = application.inputs[0];
    const Value& labels = application.inputs[1];
    check_logits(logits);
    logits.shape().fixed(-1);
    const Shape rows = all_but_last(logits.shape());
    if (labels.type() != Type{rows, Kind::integer})
      fail(logits, " needs integer labels of shape ", rows, ", not ", labels);
    return {rows};
  }

  Value gradient(const Value& node, const Value& g, size_t /*index*/) const override {
    const Value logits = node.input(0);
    // A gradient that is the same for all rows stays one number, which saves a pass over the rows.
    const bool uniform = g.is(broadcast_to_op()) && g.input(0).rank() == 0;
    return (softmax(logits) - one_hot(node.input(1), logits.shape().fixed(-1))) *
           (uniform ? g.input(0) : reshape(g, with_last(g.shape(), 1)));
  }

  Kernel kernel(const KernelSpec& spec) const override {
    return row_kernel(spec, [](DType dtype, const Call& call, int64_t count, int64_t classes) {
      check_labels(call.in<int64_t>(1), count, classes);
      HWY_DYNAMIC_DISPATCH(negative_log_likelihood_rows)(dtype, call, count, classes);
    });
  }
};

class OneHot : public Op {
 public:
  OneHot() : Op("one_hot") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    const Value& labels = application.inputs[0];
    if (labels.type().kind != Kind::integer) fail(labels, " must hold integers");
    return {with_last(labels.shape(), application.attributes.get<int64_t>("classes"))};
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    const Shape counted = spec.node.input(0).shape();
    const int64_t classes = spec.node.shape().fixed(-1);
    return real_kernel(spec, [=]<class T>(const Call& call, T) {
      const int64_t rows = counted.count(call.rows);
      const auto* labels = call.in<int64_t>(0);
      check_labels(labels, rows, classes);
      std::fill_n(call.out<T>(), rows * classes, T{0});
      for (int64_t row = 0; row < rows; ++row) call.out<T>()[row * classes + labels[row]] = 1;
    });
  }
};

const Softmax kSoftmax(false);
const Softmax kLogSoftmax(true);
const LabelSurprise kLabelSurprise;
const OneHot kOneHot;

}  // namespace

const Op& label_surprise_op() { return kLabelSurprise; }
const Op& log_softmax_op() { return kLogSoftmax; }
const Op& softmax_op() { return kSoftmax; }

Value softmax(const Arg& logits) { return apply(kSoftmax, logits); }
Value log_softmax(const Arg& logits) { return apply(kLogSoftmax, logits); }
Value label_surprise(const Arg& logits, const Value& labels) { return apply(kLabelSurprise, logits, {labels}); }
Value one_hot(const Arg& labels, int64_t classes) { return apply(kOneHot, labels, {}, {{"classes", classes}}); }

}  // namespace plait
#endif

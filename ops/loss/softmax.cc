#include "plait/ops/loss/softmax.h"

#include <algorithm>

#include "plait/ops/common/composed_op.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/exponential.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/loss/softmax_kernels.h"
#include "plait/ops/reduce/reduce.h"

namespace plait {
namespace {

Shape all_but_last(const Shape& shape) { return {shape.begin(), shape.end() - 1}; }

Shape with_last(Shape shape, int64_t size) {
  shape.emplace_back(size);
  return shape;
}

void check_logits(const Value& logits) {
  if (logits.type().kind != Kind::real || logits.rank() == 0) fail(logits, " must hold reals, with an axis of classes");
}

/// Returns the shape of the labels.
Shape check_labelled_logits(const Value& logits, const Value& labels) {
  check_logits(logits);
  logits.shape().fixed(-1);
  Shape rows = all_but_last(logits.shape());
  if (labels.type() != Type{rows, Kind::integer})
    fail(logits, " needs integer labels of shape ", rows, ", not ", labels);
  return rows;
}

/// An op that works along the last axis of its first input.
template <class Base>
class OverClasses : public Base {
 public:
  OverClasses(std::string name, SoftmaxResult result) : Base(std::move(name)), result_(result) {}

  BatchRule batch_rule(const Value& node) const override {
    return node.input(0).shape().back().batched ? BatchRule::whole : BatchRule::row_wise;
  }

  double flops(const Value& node, int64_t batch_size) const override { return 40 * Op::flops(node, batch_size); }
  Kernel kernel(const KernelSpec& spec) const override { return softmax_kernel(spec, result_); }

 protected:
  SoftmaxResult result() const { return result_; }

 private:
  SoftmaxResult result_;
};

/// Its inputs are the upstream gradient, and the result of a softmax or a log-softmax.
class SoftmaxBackward : public OverClasses<ComposedOp> {
 public:
  using OverClasses::OverClasses;

  Type infer(const Application& application) const override {
    application.expect_real_inputs(2);
    const Value& upstream = application.inputs[0];
    check_logits(upstream);
    if (application.inputs[1].shape() != upstream.shape())
      fail(application.inputs[1], " is not shaped like ", upstream);
    return upstream.type();
  }

  std::vector<Value> composed(const std::vector<Value>& inputs, const Attributes& /*attributes*/) const override {
    const Value& g = inputs[0];
    const Value& y = inputs[1];
    if (result() == SoftmaxResult::log_softmax_backward) return {g - exp(y) * sum(g, {-1}, true)};
    return {y * (g - sum(g * y, {-1}, true))};
  }
};

class Softmax : public OverClasses<Op> {
 public:
  Softmax(const std::string& name, SoftmaxResult forward, SoftmaxResult backward)
      : OverClasses(name, forward), backward_(name + "_backward", backward) {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    check_logits(application.inputs[0]);
    return application.inputs[0].type();
  }

  Value gradient(const Value& y, const Value& g, size_t /*index*/) const override { return apply(backward_, g, {y}); }

 private:
  SoftmaxBackward backward_;
};

/// Its inputs are the logits, the labels, and an upstream gradient for each label or one for all.
class LabelSurpriseBackward : public OverClasses<ComposedOp> {
 public:
  LabelSurpriseBackward() : OverClasses("label_surprise_backward", SoftmaxResult::label_surprise_backward) {}

  Type infer(const Application& application) const override {
    application.expect_inputs(3);
    const Shape rows = check_labelled_logits(application.inputs[0], application.inputs[1]);
    const Value& upstream = application.inputs[2];
    if (upstream.type() != Type{rows} && upstream.type() != Type{}) fail(upstream, " is not reals of shape ", rows);
    return application.inputs[0].type();
  }

  std::vector<Value> composed(const std::vector<Value>& inputs, const Attributes& /*attributes*/) const override {
    const Value errors = softmax(inputs[0]) - one_hot(inputs[1], inputs[0].shape().fixed(-1));
    return {errors * reshape(inputs[2], with_last(inputs[2].shape(), 1))};
  }
};

class LabelSurprise : public OverClasses<Op> {
 public:
  LabelSurprise() : OverClasses("label_surprise", SoftmaxResult::label_surprise) {}

  Type infer(const Application& application) const override {
    application.expect_inputs(2);
    return {check_labelled_logits(application.inputs[0], application.inputs[1])};
  }

  Value gradient(const Value& node, const Value& g, size_t /*index*/) const override {
    // A gradient that is the same for all rows stays one number, which saves a pass over the rows.
    const bool uniform = g.is(broadcast_to_op()) && g.input(0).rank() == 0;
    return apply(backward_, node.input(0), {node.input(1), uniform ? g.input(0) : g});
  }

 private:
  LabelSurpriseBackward backward_;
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
      check_labels(std::span(labels, rows), classes);
      std::fill_n(call.out<T>(), rows * classes, T{0});
      for (int64_t row = 0; row < rows; ++row) call.out<T>()[row * classes + labels[row]] = 1;
    });
  }
};

const Softmax kSoftmax("softmax", SoftmaxResult::softmax, SoftmaxResult::softmax_backward);
const Softmax kLogSoftmax("log_softmax", SoftmaxResult::log_softmax, SoftmaxResult::log_softmax_backward);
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

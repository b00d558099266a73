#include "plait/graph/base/loop_nest.h"
#include "plait/graph/rewrite.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

class Slice : public Op {
 public:
  Slice() : Op("slice") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    const Value& x = application.inputs[0];
    const int axis = fixed_axis_of(application);
    const auto begin = application.attributes.get<int64_t>("begin");
    const auto end = application.attributes.get<int64_t>("end");
    if (begin < 0 || begin >= end || end > x.shape().fixed(axis)) {
      fail("positions ", begin, " to ", end, " are not a part of axis ", axis, " of ", x);
    }
    Type type = x.type();
    type.shape[axis] = end - begin;
    return type;
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    const int axis = axis_of(node);
    Dims before(node.rank());
    Dims after(node.rank());
    before[axis] = node.attributes().get<int64_t>("begin");
    after[axis] = node.input(0).shape().fixed(axis) - node.attributes().get<int64_t>("end");
    return pad(upstream, before, after);
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  std::optional<PartStart> copied_part(const Value& node) const override {
    return PartStart{axis_of(node), node.attributes().get<int64_t>("begin")};
  }

  Kernel kernel(const KernelSpec& spec) const override {
    const int axis = axis_of(spec.node);
    const auto run = [axis, dtype = spec.dtype(), shape = spec.node.input(0).shape(),
                      size = spec.node.shape().fixed(axis),
                      begin = spec.node.attributes().get<int64_t>("begin")](const Call& call) {
      const AxisSplit from(shape, axis, call.rows);
      const int64_t length = size * from.inner;
      const LoopNest nest{{from.outer, from.size * from.inner, length}, {length, 1, 1}};
      nest.copy(dtype, advance(call.inputs[0], dtype, begin * from.inner), call.output, call.part, call.parts);
    };
    return {.run = run, .divisible = true};
  }
};

const Slice kSlice;

const RewriteRule kDropFullSlice("drop-full-slice", [](const Value& node, Rewriter& rewriter) {
  return node.is(kSlice) && node.shape() == node.input(0).shape() ? rewriter[node.input(0)] : Value();
});

}  // namespace

const Op& slice_op() { return kSlice; }

Value slice(const Arg& x, int64_t axis, int64_t begin, int64_t end) {
  const Composite composite("slice", x);
  axis = composite.axis(x, axis);
  const int64_t size = x.shape()[axis].factor;
  const auto position = [size](int64_t given) { return given < 0 && given >= -size ? given + size : given; };
  return apply(kSlice, x, {},
               {{"axis", axis}, {"begin", position(begin)}, {"end", end == kToEnd ? size : position(end)}});
}

}  // namespace plait

#include <algorithm>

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

/// Whether an old node is elementwise, stays so, and could be applied to operands of any shape.
bool commutes_with_slicing(const Value& old, const Rewriter& rewriter) {
  return is_elementwise(old) && old.attributes().empty() && rewriter[old].is(old.op());
}

/// Whether all that is read of an old node is a few slices along one axis, by elementwise ops, and no more than it has.
bool is_read_in_slices(const Value& old, int axis, const Rewriter& rewriter) {
  constexpr size_t kMaxSlices = 8;
  if (rewriter.readers(old).size() > kMaxSlices) return false;
  int64_t positions = 0;
  for (const Value& part : rewriter.readers(old)) {
    if (!part || !part.is(kSlice) || axis_of(part) != axis) return false;
    const auto is_in_loop = [](const Value& reader) { return reader && is_elementwise(reader); };
    if (!std::ranges::all_of(rewriter.readers(part), is_in_loop)) return false;
    positions += part.shape().fixed(axis);
  }
  return positions <= old.shape().fixed(axis);
}

/// Applies the op of `old` to its operands' shares of the slice `part`, and so on for up to `depth` ops before it.
Value from_sliced_operands(const Value& old, const Value& part, int depth, const Rewriter& rewriter) {
  const int64_t axis = axis_of(part) - part.rank();
  std::vector<Value> operands;
  for (const Value& input : old.inputs()) {
    if (input.rank() < -axis || input.shape().fixed(axis) == 1) {
      operands.push_back(rewriter[input]);
    } else if (depth > 0 && rewriter.used_once(input) && commutes_with_slicing(input, rewriter)) {
      operands.push_back(from_sliced_operands(input, part, depth - 1, rewriter));
    } else {
      const Attributes& range = part.attributes();
      operands.push_back(slice(rewriter[input], axis, range.get<int64_t>("begin"), range.get<int64_t>("end")));
    }
  }
  return operands.front().graph().apply(old.op(), operands);
}

/// A fused loop reads slices where they lie, but ends at one. So the gates of a recurrent cell, which are slices of a
/// sum, become sums of slices.
const RewriteRule kSliceFirst("slice-first", RewriteRule::Pass::lower, [](const Value& node, Rewriter& rewriter) {
  constexpr int kMaxDepth = 4;
  if (!node.is(kSlice)) return Value();
  const Value whole = node.input(0);
  if (!commutes_with_slicing(whole, rewriter) || !is_read_in_slices(whole, axis_of(node), rewriter)) return Value();
  return from_sliced_operands(whole, node, kMaxDepth, rewriter);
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

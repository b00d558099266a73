#include "plait/graph/builtins/builtins.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/graph/builtins/add.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

Loops add_loops() {
  return loops_of<2>([](auto, auto a, auto b) HWY_ATTR { return hn::Add(a, b); });
}

Loops copy_loops() {
  return loops_of<1>([](auto, auto x) HWY_ATTR { return x; });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <algorithm>

#include "plait/graph/rewrite.h"

namespace plait {
namespace {

HWY_EXPORT(add_loops);
HWY_EXPORT(copy_loops);

Value pass_upstream(const Value& /*node*/, const Value& upstream, size_t /*index*/) { return upstream; }

const ElementwiseOp kAdd("add", 2, PLAIT_LOOPS(add_loops), pass_upstream);

/// A copy: the fused loop does the broadcasting, as for any operand.
class BroadcastTo : public ElementwiseOp {
 public:
  BroadcastTo() : ElementwiseOp("broadcast_to", 1, PLAIT_LOOPS(copy_loops), pass_upstream) {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    const auto& shape = application.attributes.get<Shape>("shape");
    if (broadcast(application.inputs[0].shape(), shape) != shape) {
      fail(application.inputs[0], " does not broadcast to ", shape);
    }
    return {shape};
  }
};

const BroadcastTo kBroadcastTo;

/// Elementwise ops broadcast by themselves, so they can work on the values from before a `broadcast_to`.
const RewriteRule kBroadcastLast("broadcast-last", [](const Value& node, Rewriter& rewriter) {
  if (!is_elementwise(node)) return Value();
  std::vector<Value> inputs = rewriter.inputs(node);
  if (std::ranges::none_of(inputs, [](const Value& input) { return input.is(kBroadcastTo); })) return Value();
  for (Value& input : inputs) input = input.is(kBroadcastTo) ? input.input(0) : input;
  if (node.is(kBroadcastTo)) return broadcast_to(inputs[0], node.shape());
  return broadcast_to(rewriter.graph().apply(node.op(), inputs, node.attributes()), node.shape());
});

const RewriteRule kAddZero("add-zero", [](const Value& node, Rewriter& rewriter) {
  if (!node.is(kAdd)) return Value();
  const std::vector<Value> terms = rewriter.inputs(node);
  if (constant_number(terms[0]) == 0.0) return broadcast_to(terms[1], node.shape());
  return constant_number(terms[1]) == 0.0 ? broadcast_to(terms[0], node.shape()) : Value();
});

}  // namespace

const Op& add_op() { return kAdd; }
const Op& broadcast_to_op() { return kBroadcastTo; }

Value operator+(const Operand& a, const Operand& b) { return apply_mixed(kAdd, {a, b}); }

Value broadcast_to(const Arg& x, const Shape& shape) {
  return x && x.shape() == shape ? Value(x) : apply(kBroadcastTo, x, {}, {{"shape", shape}});
}

Value zeros_like(const Arg& x) {
  const Composite call("zeros_like", x);
  return broadcast_to(x.graph().constant(0.0), x.shape());
}

}  // namespace plait
#endif

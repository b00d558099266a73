#include <algorithm>
#include <numeric>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/rewrite.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

Dims axes_in_order(int rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

const Dims& order_of(const Value& node) { return node.attributes().get<Dims>("order"); }

class Transpose : public Op {
 public:
  Transpose() : Op("transpose") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    const Value& x = application.inputs[0];
    const auto& order = application.attributes.get<Dims>("order");
    if (!std::ranges::is_permutation(order, axes_in_order(x.rank()))) {
      fail("the order ", to_string(order), " must list each axis of ", x, " once");
    }
    Shape shape;
    for (const int64_t axis : order) shape.push_back(x.shape()[axis]);
    return {shape, x.type().kind};
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    Dims inverse(node.rank());
    for (int axis = 0; axis < node.rank(); ++axis) inverse[order_of(node)[axis]] = axis;
    return transpose(upstream, inverse);
  }

  // The compiler does not ask for this rule if the batch moves to another axis.
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    const auto run = [dtype = spec.dtype(), from = spec.node.input(0).shape(), to = spec.node.shape(),
                      order = order_of(spec.node)](const Call& call) {
      const auto from_strides = dense_strides(from, call.rows);
      const auto to_strides = dense_strides(to, call.rows);
      LoopNest nest;
      for (int axis = 0; axis < to.rank(); ++axis) {
        nest.push({to[axis].at(call.rows), from_strides[order[axis]], to_strides[axis]});
      }
      nest.copy(dtype, call.inputs[0], call.output, call.part, call.parts);
    };
    return {.run = run, .divisible = true};
  }
};

const Transpose kTranspose;

/// Whether only axes of size 1 change places.
bool moves_no_element(const Shape& shape, Dims order) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == Dim(1); });
  return std::ranges::is_sorted(order);
}

/// Two transpositions are one, and one that moves no element is at most a reshape.
const RewriteRule kJoinTransposes("join-transposes", [](const Value& node, Rewriter& rewriter) -> Value {
  if (!node.is(kTranspose)) return {};
  const Value x = rewriter[node.input(0)];
  Dims order = order_of(node);
  if (x.is(kTranspose)) {
    for (int64_t& axis : order) axis = order_of(x)[axis];
    return transpose(x.input(0), order);
  }
  return moves_no_element(x.shape(), order) ? reshape(x, node.shape()) : Value();
});

}  // namespace

const Op& transpose_op() { return kTranspose; }

Value transpose(const Arg& x, const Dims& order) {
  const Composite composite("transpose", x);
  Dims axes;
  for (const int64_t axis : order) axes.push_back(composite.axis(x, axis));
  if (order.empty()) {
    axes = axes_in_order(x.rank());
    std::ranges::reverse(axes);
  }
  return apply(kTranspose, x, {}, {{"order", axes}});
}

}  // namespace plait

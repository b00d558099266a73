#include <algorithm>

#include "plait/graph/rewrite.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

int64_t batched_axes(const Shape& shape) { return std::ranges::count(shape, true, &Dim::batched); }

class Reshape : public Op {
 public:
  Reshape() : Op("reshape") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    const Value& x = application.inputs[0];
    const auto& shape = application.attributes.get<Shape>("shape");
    if (shape.count() != x.shape().count() || batched_axes(shape) != batched_axes(x.shape())) {
      fail("the elements of ", x, " do not fill the shape ", shape);
    }
    return {shape, x.type().kind};
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    return reshape(upstream, node.input(0).shape());
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }
  bool is_view() const override { return true; }
};

const Reshape kReshape;

/// Of several reshapes in a row only the last matters, and not even that one if it restores the shape.
const RewriteRule kJoinReshapes("join-reshapes", [](const Value& node, Rewriter& rewriter) -> Value {
  if (!node.is(kReshape)) return {};
  const Value x = rewriter[node.input(0)];
  if (x.is(kReshape)) return reshape(x.input(0), node.shape());
  return x.shape() == node.shape() ? x : Value();
});

}  // namespace

const Op& reshape_op() { return kReshape; }

Value reshape(const Arg& x, const Shape& shape) {
  const Composite composite("reshape", x);
  const auto open_axes = std::ranges::count(shape, Dim(-1));
  const auto negative_axes = std::ranges::count_if(shape, [](Dim dim) { return dim.factor < 0; });
  if (open_axes > 1 || negative_axes > open_axes) composite.fail(shape, " may have one -1 and no other negative size");

  Shape resolved = shape;
  if (const auto open = std::ranges::find(resolved, Dim(-1)); open != resolved.end()) {
    *open = 1;
    const int64_t known = resolved.count();
    if (known == 0 || x.shape().count() % known != 0) {
      composite.fail("the elements of ", x, " do not fill the shape ", shape);
    }
    *open = Dim(x.shape().count() / known, batched_axes(resolved) < batched_axes(x.shape()));
  }
  return apply(kReshape, x, {}, {{"shape", resolved}});
}

Value flatten(const Arg& x) {
  const Composite composite("flatten", x);
  return reshape(x, {x.shape()[composite.axis(x, 0)], -1});
}

}  // namespace plait

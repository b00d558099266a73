#include <algorithm>
#include <cmath>
#include <cstring>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/rewrite.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

void fill_elements(DType dtype, void* elements, int64_t count, double fill) {
  if (fill == 0) {
    std::memset(elements, 0, count * size_of(dtype));
  } else {
    visit(dtype, [=]<class T>(T) { std::fill_n(static_cast<T*>(elements), count, static_cast<T>(fill)); });
  }
}

class Pad : public Op {
 public:
  Pad() : Op("pad") {}

  Type infer(const Application& application) const override {
    application.expect_inputs(1);
    const Value& x = application.inputs[0];
    const auto fill = application.attributes.get<double>("fill");
    if (x.type().kind == Kind::integer && (fill != std::trunc(fill) || std::abs(fill) >= 0x1p63)) {
      fail(x, " holds integers, so it cannot be filled with ", fill);
    }
    Type type = x.type();
    for (const char* side : {"before", "after"}) {
      const auto& widths = application.attributes.get<Dims>(side);
      if (std::ssize(widths) != x.rank()) fail(to_string(widths), " must have one width for each axis of ", x);
      for (int axis = 0; axis < x.rank(); ++axis) {
        if (widths[axis] < 0) fail("the widths ", to_string(widths), " include a negative one");
        if (widths[axis] > 0 && x.shape()[axis].batched) fail("axis ", axis, " of ", x, " follows the batch");
        type.shape[axis].factor += element_count({widths[axis]});
      }
    }
    return type;
  }

  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    const auto& before = node.attributes().get<Dims>("before");
    const Shape inside = node.input(0).shape();
    Value cropped = upstream;
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (inside[axis] == node.shape()[axis]) continue;
      cropped = slice(cropped, axis, before[axis], before[axis] + inside.fixed(axis));
    }
    return cropped;
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    return {.run = [dtype = spec.dtype(), from = spec.node.input(0).shape(), to = spec.node.shape(),
                    before = spec.node.attributes().get<Dims>("before"),
                    fill = spec.node.attributes().get<double>("fill")](const Call& call) {
      const auto from_strides = dense_strides(from, call.rows);
      const auto to_strides = dense_strides(to, call.rows);
      LoopNest nest;
      int64_t corner = 0;
      for (int axis = 0; axis < from.rank(); ++axis) {
        nest.push({from[axis].at(call.rows), from_strides[axis], to_strides[axis]});
        corner += before[axis] * to_strides[axis];
      }
      // One long fill is faster than many short ones around the borders.
      fill_elements(dtype, call.output, to.count(call.rows), fill);
      nest.copy(dtype, call.inputs[0], advance(call.output, dtype, corner));
    }};
  }
};

const Pad kPad;

const RewriteRule kDropEmptyPad("drop-empty-pad", [](const Value& node, Rewriter& rewriter) {
  return node.is(kPad) && node.shape() == node.input(0).shape() ? rewriter[node.input(0)] : Value();
});

}  // namespace

Value pad(const Arg& x, const Dims& before, const Dims& after, double fill) {
  return apply(kPad, x, {}, {{"before", before}, {"after", after}, {"fill", fill}});
}

}  // namespace plait

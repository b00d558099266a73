#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>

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

/// Adds up pads without making each at full size. The gradients of a value's slices arrive as such pads, so this keeps
/// a loop that is unrolled by hand linear in its length.
Value add_pads(const std::vector<Value>& pads) {
  struct Layer {
    std::vector<Value> pieces;
    int64_t end = 0;
  };
  std::vector<Value> terms;
  // For each axis, these are the pieces that are padded along it alone, by their begin and end.
  std::map<int, std::map<std::pair<int64_t, int64_t>, Value>> pieces;
  for (const Value& node : pads) {
    const Value piece = node.input(0);
    const auto axis = static_cast<int>(std::ranges::mismatch(piece.shape(), node.shape()).in1 - piece.shape().begin());
    if (axis == node.rank() || node.attributes().get<double>("fill") != 0 ||
        !std::equal(piece.shape().begin() + axis + 1, piece.shape().end(), node.shape().begin() + axis + 1)) {
      terms.push_back(node);
      continue;
    }
    const int64_t begin = node.attributes().get<Dims>("before")[axis];
    Value& sum = pieces[axis][{begin, begin + piece.shape().fixed(axis)}];
    sum = sum ? sum + piece : piece;
  }
  for (const auto& [axis, by_range] : pieces) {
    const auto padded = [axis = axis](const Value& piece, int64_t before, int64_t after) {
      Dims befores(piece.rank());
      Dims afters(piece.rank());
      befores[axis] = before;
      afters[axis] = after;
      return before + after == 0 ? piece : pad(piece, befores, afters);
    };
    // The pieces of one layer do not overlap, so they can be joined.
    std::vector<Layer> layers;
    for (const auto& [range, piece] : by_range) {
      auto layer =
          std::ranges::find_if(layers, [begin = range.first](const Layer& other) { return other.end <= begin; });
      if (layer == layers.end()) layer = layers.emplace(layers.end());
      layer->pieces.push_back(padded(piece, range.first - layer->end, 0));
      layer->end = range.second;
    }
    for (Layer& layer : layers) {
      layer.pieces.back() = padded(layer.pieces.back(), 0, pads.front().shape().fixed(axis) - layer.end);
      terms.push_back(layer.pieces.size() == 1 ? layer.pieces.front() : concat(layer.pieces, axis));
    }
  }
  return std::accumulate(terms.begin() + 1, terms.end(), terms.front(),
                         [](const Value& a, const Value& b) { return a + b; });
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

  Adder adder() const override { return add_pads; }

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

const Op& pad_op() { return kPad; }

Value pad(const Arg& x, const Dims& before, const Dims& after, double fill) {
  return apply(kPad, x, {}, {{"before", before}, {"after", after}, {"fill", fill}});
}

}  // namespace plait

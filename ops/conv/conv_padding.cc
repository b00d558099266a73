// Graphs are built and saved with `pad` and `slice` nodes. These rules move them into the convolutions beside them.

#include "plait/graph/rewrite.h"
#include "plait/ops/common/axis.h"
#include "plait/ops/conv/conv_op.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

/// Whether `images` are `sequences` [count, time, channels] as images of one row.
bool are_images_of(const Value& images, const Value& sequences) {
  const Shape& shape = sequences.shape();
  return shape.rank() == 3 && images.shape() == Shape{shape[0], 1, shape[1], shape[2]};
}

Value absorb_pad(const Value& node, Rewriter& rewriter) {
  if (!node.is(conv_op(ConvResult::maps)) && !node.is(conv_op(ConvResult::filters))) return {};
  std::vector<Value> inputs = rewriter.inputs(node);
  const bool is_sequence = inputs[0].is(reshape_op()) && are_images_of(inputs[0], inputs[0].input(0));
  const Value padded = is_sequence ? inputs[0].input(0) : inputs[0];
  if (!padded.is(pad_op()) || padded.attributes().get<double>("fill") != 0) return {};
  const Shape& shape = padded.input(0).shape();
  if (shape[0] != padded.shape()[0] || shape.back() != padded.shape().back()) return {};

  ConvSizes sizes = conv_sizes(node);
  for (const auto& [side, name] : {std::pair(&sizes.before, "before"), std::pair(&sizes.after, "after")}) {
    const auto& widths = padded.attributes().get<Dims>(name);
    side->height += is_sequence ? 0 : widths[1];
    side->width += widths.end()[-2];
  }
  if (!sizes.has_narrow_padding()) return {};
  inputs[0] = is_sequence ? reshape(padded.input(0), {shape[0], 1, shape[1], shape[2]}) : padded.input(0);
  return rewriter.graph().apply(node.op(), inputs, with_padding(node.attributes(), sizes));
}

Value absorb_slice(const Value& node, Rewriter& rewriter) {
  if (!node.is(slice_op()) || !rewriter.used_once(node.input(0))) return {};
  const Value whole = node.input(0);
  const bool is_sequence = whole.is(reshape_op()) && are_images_of(whole.input(0), whole);
  if (is_sequence && !rewriter.used_once(whole.input(0))) return {};
  const Value old = is_sequence ? whole.input(0) : whole;
  const int axis = axis_of(node);
  if (!old.is(conv_op(ConvResult::images)) || axis == 0 || axis == node.rank() - 1) return {};

  ConvSizes sizes = conv_sizes(old);
  const auto along = axis == node.rank() - 2 ? &Extent::width : &Extent::height;
  sizes.before.*along += node.attributes().get<int64_t>("begin");
  sizes.after.*along += sizes.image.*along - node.attributes().get<int64_t>("end");
  sizes.image.*along = node.shape().fixed(axis);
  if (!sizes.has_narrow_padding()) return {};
  Attributes attributes = with_padding(old.attributes(), sizes);
  attributes["size"] = sizes.image.dims();
  const Value cropped = rewriter.graph().apply(old.op(), rewriter.inputs(old), attributes);
  return is_sequence ? reshape(cropped, node.shape()) : cropped;
}

const RewriteRule kPadWithinConv("pad-within-conv", absorb_pad);
const RewriteRule kCropWithinConv("crop-within-conv", absorb_slice);

}  // namespace
}  // namespace plait

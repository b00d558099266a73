#include "plait/graph/rewrite.h"
#include "plait/ops/conv/conv_op.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/matmul/matmul.h"

namespace plait {
namespace {

/// A convolution with 1x1 filters multiplies each pixel by one matrix. As a product, it can have packed weights.
Value pointwise_conv_as_matmul(const Value& node, Rewriter& rewriter) {
  if (!node.is(conv_op(ConvResult::maps)) && !node.is(conv_op(ConvResult::images)) &&
      !node.is(conv_op(ConvResult::filters))) {
    return {};
  }
  const ConvSizes sizes = conv_sizes(node);
  if (sizes.filter != Extent(1) || sizes.stride != Extent(1) || sizes.groups != 1 || sizes.is_padded()) return {};
  const std::vector<Value> inputs = rewriter.inputs(node);
  const auto as_matrix = [](const Value& x) { return reshape(x, {-1, x.shape().back()}); };
  const Value product =
      matmul(as_matrix(inputs[0]), as_matrix(inputs[1]), {.transpose_a = conv_result(node) == ConvResult::filters});
  return reshape(inputs.size() == 3 ? product + inputs[2] : product, node.shape());
}

const RewriteRule kPointwiseConv("pointwise-conv-as-matmul", RewriteRule::Pass::lower, pointwise_conv_as_matmul);

}  // namespace
}  // namespace plait

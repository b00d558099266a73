#pragma once

#include <vector>

#include "plait/graph/op.h"
#include "plait/ops/common/conv_sizes.h"

namespace plait {

/// The op that computes `result`: conv2d, conv2d_transpose or conv2d_filters.
const Op& conv_op(ConvResult result);
/// What a node of one of those three ops computes.
ConvResult conv_result(const Value& node);

/// Checks the operands of the op that computes `result`, and works out all sizes from them.
ConvSizes conv_sizes(ConvResult result, const std::vector<Value>& inputs, const Attributes& attributes);
/// The sizes of a node of any of the three ops.
ConvSizes conv_sizes(const Value& node);

/// Sets the attribute "padding" to [top, left, bottom, right], if there is any. Only rewrite rules add padding to a
/// node.
Attributes with_padding(Attributes attributes, const ConvSizes& sizes);

}  // namespace plait

#pragma once

#include "plait/graph/builtins/builtins.h"
#include "plait/ops/common/window.h"

namespace plait {

struct ConvOptions {
  Extent stride = 1;
  Extent padding = 0;  ///< Zeros on each side. For uneven borders, call `pad` first.
  Extent dilation = 1;
  int64_t groups = 1;
  /// If defined, [inputs / groups, outputs]: an output map reads only the input maps for which this is not zero.
  Tensor connections;
};

/// Slides `filters` [height, width, inputs / groups, outputs] over `images` [batch, height, width, inputs], without
/// flipping them. Its node is "conv2d", with the attributes "stride", "dilation" (both Dims) and "groups"; padding and
/// connections become a `pad` and a product before it.
Value conv2d(const Arg& images, const Value& filters, const ConvOptions& options = {});

/// The gradient of `conv2d` for its images, as an op of its own: it sends `maps` [batch, height, width, outputs]
/// through the same `filters` into images of the given `size`. Its node is "conv2d_transpose", with the attributes of
/// "conv2d" and "size"; its second input is the filters transposed to [outputs, height, width, inputs / groups].
Value conv2d_transpose(const Arg& maps, const Value& filters, Extent size, const ConvOptions& options = {});

struct Conv1dOptions {
  int64_t stride = 1;
  int64_t padding = 0;  ///< Zeros at each end. For a causal filter, call `pad` first.
  int64_t dilation = 1;
  int64_t groups = 1;
};

/// Slides `filters` [width, inputs / groups, outputs] along `sequences` [batch, time, inputs], without flipping them.
Value conv1d(const Arg& sequences, const Value& filters, const Conv1dOptions& options = {});

}  // namespace plait

#pragma once

#include <array>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/op.h"

namespace plait {

/// An array seen as [outer, size, inner] around one of its axes.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis, int64_t batch_size) : size(shape[axis].at(batch_size)) {
    for (int other = 0; other < axis; ++other) outer *= shape[other].at(batch_size);
    for (int other = axis + 1; other < shape.rank(); ++other) inner *= shape[other].at(batch_size);
  }

  int64_t outer = 1;
  int64_t size;
  int64_t inner = 1;
};

/// The strides of a dense row-major array, in elements. They are not on the heap, so a kernel may ask for each tile.
inline auto dense_strides(const Shape& shape, int64_t batch_size) {
  std::array<int64_t, LoopNest::kMaxDepth> strides{};
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis].at(batch_size);
  }
  return strides;
}

// The functions below serve the ops whose attribute "axis" names an axis of their first input.

inline int axis_of(const Application& application) {
  return application.inputs[0].shape().axis(application.attributes.get<int64_t>("axis"));
}

inline int axis_of(const Value& node) { return node.input(0).shape().axis(node.attributes().get<int64_t>("axis")); }

/// Like `axis_of`, but refuses an axis that follows the batch.
inline int fixed_axis_of(const Application& application) {
  const int axis = axis_of(application);
  const Value& x = application.inputs[0];
  if (x.shape()[axis].batched) fail("axis ", axis, " of ", x, " follows the batch, but a fixed size is needed");
  return axis;
}

}  // namespace plait

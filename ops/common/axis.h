#pragma once

#include "plait/graph/op.h"

namespace plait {

// For the ops that work along the axis of their first input that the attribute "axis" names.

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

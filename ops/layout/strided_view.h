#pragma once

#include <optional>
#include <vector>

#include "plait/graph/graph.h"

namespace plait {

/// Says where the elements of a value lie in another, from which reshapes, transposes and slices have made it. It
/// describes one row of the batch, and holds for the others alike.
struct StridedView {
  /// All the elements of a value, in a shape that they fill.
  StridedView(Value value, const Shape& shape);

  /// The same elements as a view of the source's input, if the source is a reshape, a transpose, a slice or a gather of
  /// one known position, if it leaves the batch on the first axis, and if strides can say where the elements lie.
  std::optional<StridedView> through_source() const;

  Value source;
  int64_t offset = 0;
  Dims sizes;
  Dims strides;  ///< That of an axis of size 1 means nothing.
};

}  // namespace plait

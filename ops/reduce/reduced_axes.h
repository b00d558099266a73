#pragma once

#include "plait/graph/op.h"

namespace plait {

/// The axes that a user asked to reduce, checked, and the shapes that follow from them.
struct Reduction {
  /// An empty list means all axes.
  Reduction(const Composite& composite, const Value& x, const Dims& listed);

  Dims axes;      ///< They ascend, and none is negative.
  Shape reduced;  ///< The sizes of those axes.
  Shape kept;     ///< The shape of the result with those axes left in place, at size 1.
  Shape dropped;  ///< The shape of the result without them.
};

/// Divides `x` by the number of elements in `shape`, whatever the size of the batch.
Value divide_by_count(const Value& x, const Shape& shape);

}  // namespace plait

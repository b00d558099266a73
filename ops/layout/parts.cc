// Values that are made of parts, or cut into them, by way of concat and slice.

#include <algorithm>

#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

int64_t length_to_split(const Composite& composite, const Value& x, int64_t axis) {
  const Dim length = x.shape()[composite.axis(x, axis)];
  if (length.batched) composite.fail("axis ", axis, " of ", x, " follows the batch, but a fixed size is needed");
  return length.factor;
}

}  // namespace

Value stack(const std::vector<Value>& parts, int64_t axis, Site site) {
  if (parts.empty()) fail(message_prefix(site), "stack: there is nothing to join");
  const Arg first(parts.front(), site);
  const Composite composite("stack", first);
  const int64_t rank = first.rank() + 1;
  if (axis < -rank || axis >= rank) composite.fail("a stack of ", first, " has no axis ", axis);
  Shape shape = first.shape();
  shape.insert(shape.begin() + (axis + rank) % rank, 1);
  std::vector<Value> layers;
  for (const Value& part : parts) {
    if (!part || part.type() != first.type())
      composite.fail(first, " and ", part, " must have the same shape and kind");
    layers.push_back(reshape(part, shape));
  }
  return concat(layers, axis);
}

std::vector<Value> split(const Arg& x, const Dims& sizes, int64_t axis) {
  const Composite composite("split", x);
  const int64_t length = length_to_split(composite, x, axis);
  std::vector<Value> parts;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    if (size < 1 || size > length - begin) break;
    parts.push_back(slice(x, axis, begin, begin + size));
    begin += size;
  }
  if (parts.size() != sizes.size() || begin != length) {
    composite.fail("the sizes ", to_string(sizes), " must be positive, and add up to that of axis ", axis, " of ", x);
  }
  return parts;
}

std::vector<Value> split(const Arg& x, int64_t size, int64_t axis) {
  const Composite composite("split", x);
  if (size < 1) composite.fail("the size of a part must be positive, not ", size);
  const int64_t length = length_to_split(composite, x, axis);
  std::vector<Value> parts;
  for (int64_t begin = 0; begin < length; begin += size) {
    parts.push_back(slice(x, axis, begin, std::min(begin + size, length)));
  }
  return parts;
}

}  // namespace plait

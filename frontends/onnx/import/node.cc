#include "plait/frontends/onnx/import/node.h"

#include <algorithm>
#include <limits>

#include "plait/frontends/onnx/import/arithmetic.h"

namespace plait::onnx_files {

Value ImportNode::input(size_t index) const {
  if (!has(index)) fail("its input ", index + 1, " is missing or empty");
  return inputs[index];
}

Value ImportNode::real(size_t index) const {
  if (input(index).type().kind != Kind::real) {
    fail("it is supported for floats, and its input ", index + 1, " is ", traits_of(type(index)).name);
  }
  return inputs[index];
}

ElementType ImportNode::type(size_t index) const {
  return index < input_types.size() ? input_types[index] : ElementType::float32;
}

double ImportNode::largest_real() const {
  return type() == ElementType::float64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
}

double ImportNode::known_number(size_t index) const { return folder.tensor(input(index)).item(); }

std::string ImportNode::new_name(std::string_view suffix) const {
  const std::string stem = text(name, '.', suffix);
  return graph.find(stem) ? text(stem, '.', graph.size()) : stem;
}

Dims ImportNode::list(std::string_view name, size_t index, Dims otherwise) const {
  return has(index) ? integers_in(folder.tensor(inputs[index])) : get(name, std::move(otherwise));
}

Value ImportNode::pick(const Value& x, int64_t axis, int64_t count,
                       const std::function<int64_t(int64_t)>& source) const {
  if (count == 0) return {};
  const Stored stored(x);
  return stored.logical(gather(stored.value, table<int64_t>(count, source), stored.axis(axis)));
}

Value pad_or_crop(const Value& x, const Dims& before, const Dims& after, double fill) {
  const Stored stored(x);
  Value result = stored.value;
  const Dims none(x.rank());
  Dims stored_before = none;
  Dims stored_after = none;
  for (int axis = 0; axis < x.rank(); ++axis) {
    stored_before[stored.order[axis]] = std::max<int64_t>(before[axis], 0);
    stored_after[stored.order[axis]] = std::max<int64_t>(after[axis], 0);
    if (before[axis] >= 0 && after[axis] >= 0) continue;
    const int64_t end = x.shape().fixed(axis) + std::min<int64_t>(after[axis], 0);
    result = slice(result, stored.order[axis], std::max<int64_t>(-before[axis], 0), std::max<int64_t>(end, 0));
  }
  if (stored_before != none || stored_after != none) result = pad(result, stored_before, stored_after, fill);
  return stored.logical(result);
}

Value expanded(const Value& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (const int axis = batch_axis(shape).value_or(0); axis > 0) {
    Shape stored = shape;
    std::rotate(stored.begin(), stored.begin() + axis, stored.begin() + axis + 1);
    return moved_axis(expanded(moved_axis(with_rank(x, shape.rank()), axis, 0), stored), 0, axis);
  }
  if (!is_integer(x)) return broadcast_to(x, shape);
  // `broadcast_to` takes only reals, so integers are added to zeros of that shape.
  return combine(Operation::add, x, to_integer(broadcast_to(x.graph().constant(0), shape)));
}

Value column(const Value& vector, int64_t trailing) {
  if (vector.rank() != 1) fail("a vector is needed, not ", vector.shape());
  Shape shape = vector.shape();
  shape.resize(1 + trailing, 1);
  return reshaped(vector, shape);
}

Dims distinct_axes(const Shape& shape, Dims axes) {
  std::vector<bool> listed(shape.size());
  for (int64_t& axis : axes) {
    axis = shape.axis(axis);
    if (listed[axis]) fail("it lists axis ", axis, " twice");
    listed[axis] = true;
  }
  return axes;
}

Dim joined_size(const Shape& shape, int64_t begin, int64_t end) {
  Dim size = 1;
  for (int64_t axis = begin; axis < end; ++axis) size = size * shape[axis];
  return size;
}

int64_t checked_extent(int64_t extent, int64_t min, std::string_view what) {
  constexpr int64_t kMaxExtent = int64_t{1} << 24;
  min = std::max(min, -kMaxExtent);
  if (extent < min || extent > kMaxExtent) fail(what, " must be ", min, " to ", kMaxExtent, ", not ", extent);
  return extent;
}

}  // namespace plait::onnx_files

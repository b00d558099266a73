#include "plait/frontends/onnx/import/node.h"

#include <algorithm>

namespace plait::onnx_files {

Value ImportNode::input(size_t index) const {
  if (!has(index)) fail("its input ", index + 1, " is missing or empty");
  return inputs[index];
}

Value ImportNode::real(size_t index) const { return as_real(input(index)); }

Value ImportNode::typed_like(size_t index, const Value& result) const {
  return input(index).type().kind == Kind::integer ? to_integer(result) : result;
}

double ImportNode::known_number(size_t index) const { return folder.tensor(input(index)).item(); }

Dims ImportNode::list(std::string_view name, size_t index, Dims otherwise) const {
  return has(index) ? integers_in(folder.tensor(inputs[index])) : get(name, std::move(otherwise));
}

Value ImportNode::table(int64_t count, DType dtype, const std::function<double(int64_t)>& element) const {
  folder.spend(element_count({count}));
  const Tensor elements({count}, dtype);
  for (int64_t i = 0; i < count; ++i) elements.set(i, element(i));
  return constant(elements);
}

Value ImportNode::pick(const Value& x, int64_t axis, int64_t count,
                       const std::function<int64_t(int64_t)>& source) const {
  if (count == 0) return {};
  const Stored stored(x);
  const Value indices = table(count, DType::int64, [&](int64_t i) { return static_cast<double>(source(i)); });
  return stored.logical(gather(stored.value, indices, stored.axis(axis)));
}

Value as_real(const Value& x) { return x.type().kind == Kind::real ? x : to_real(x); }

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

Value column(const Value& vector, int64_t trailing) {
  if (vector.rank() != 1) fail("a vector is needed, not ", vector.shape());
  Shape shape = vector.shape();
  shape.resize(1 + trailing, 1);
  return reshaped(vector, shape);
}

Dim joined_size(const Shape& shape, int64_t begin, int64_t end) {
  Dim size = 1;
  for (int64_t axis = begin; axis < end; ++axis) size = size * shape[axis];
  return size;
}

int64_t checked_extent(int64_t extent, int64_t least, std::string_view what) {
  constexpr int64_t kMaxExtent = int64_t{1} << 24;
  least = std::max(least, -kMaxExtent);
  if (extent < least || extent > kMaxExtent) fail(what, " must be ", least, " to ", kMaxExtent, ", not ", extent);
  return extent;
}

}  // namespace plait::onnx_files

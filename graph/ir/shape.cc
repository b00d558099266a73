#include "plait/graph/ir/shape.h"

#include <algorithm>

#include "plait/graph/base/error.h"

namespace plait {

int64_t Dim::fixed() const {
  if (batched) fail("an axis of size ", *this, " stands where a fixed size is needed");
  return factor;
}

Dim operator*(Dim a, Dim b) {
  if (a.batched && b.batched) fail("an axis cannot hold ", a, " times ", b, " elements");
  return {element_count({a.factor, b.factor}), a.batched || b.batched};
}

Shape Shape::batch_like(const Tensor& examples) {
  Shape shape(examples.dims());
  shape[shape.axis(0)] = batch;
  return shape;
}

int Shape::axis(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) fail("the shape ", *this, " has no axis ", axis);
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

bool Shape::batched() const { return std::ranges::any_of(*this, &Dim::batched); }

bool Shape::has_rows() const {
  return !empty() && front().batched && std::ranges::count(*this, true, &Dim::batched) == 1;
}

Dims Shape::at(int64_t batch_size) const {
  Dims dims;
  dims.reserve(size());
  for (const Dim dim : *this) dims.push_back(dim.batched ? element_count({dim.factor, batch_size}) : dim.factor);
  return dims;
}

int64_t Shape::count(int64_t batch_size) const {
  // Kernels ask for each tile, so the ordinary case makes no list of sizes. A double holds such a product exactly.
  double product = 1;
  for (const Dim dim : *this) {
    product *= static_cast<double>(dim.factor) * (dim.batched ? static_cast<double>(batch_size) : 1);
    if (product < 1 || product > 0x1p40) return element_count(at(batch_size));
  }
  return static_cast<int64_t>(product);
}

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  auto size = result.end() - shorter.rank();
  for (const Dim other : shorter) {
    if (*size == Dim(1)) *size = other;
    if (*size++ != other && other != Dim(1)) return std::nullopt;
  }
  return result;
}

std::ostream& operator<<(std::ostream& out, Dim dim) {
  if (!dim.batched) return out << dim.factor;
  return dim.factor == 1 ? out << "batch" : out << "batch*" << dim.factor;
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '[';
  for (int axis = 0; axis < shape.rank(); ++axis) out << (axis > 0 ? ", " : "") << shape[axis];
  return out << ']';
}

}  // namespace plait

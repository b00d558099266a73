#include "plait/ops/reduce/reduced_axes.h"

#include "plait/ops/elementwise/arithmetic.h"

namespace plait {

Reduction::Reduction(const Composite& composite, const Value& x, const Dims& listed) : kept(x.shape()) {
  std::vector<bool> chosen(x.rank(), listed.empty());
  for (const int64_t given : listed) {
    const int axis = composite.axis(x, given);
    if (chosen[axis]) composite.fail("the axes ", to_string(listed), " name axis ", axis, " of ", x, " twice");
    chosen[axis] = true;
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    (chosen[axis] ? reduced : dropped).push_back(kept[axis]);
    if (!chosen[axis]) continue;
    axes.push_back(axis);
    kept[axis] = 1;
  }
}

Value divide_by_count(const Value& x, const Shape& shape) {
  Value quotient = x;
  if (shape.count() != 1) quotient = quotient / static_cast<double>(shape.count());
  for (const Dim dim : shape) {
    if (dim.batched) quotient = quotient / x.graph().batch_size();
  }
  return quotient;
}

}  // namespace plait

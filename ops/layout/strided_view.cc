#include "plait/ops/layout/strided_view.h"

#include "plait/ops/common/axis.h"
#include "plait/ops/layout/layout.h"

namespace plait {

StridedView::StridedView(Value value, const Shape& shape) : source(std::move(value)), sizes(shape.at(1)) {
  const auto dense = dense_strides(shape, 1);
  strides.assign(dense.begin(), dense.begin() + shape.rank());
}

std::optional<StridedView> StridedView::through_source() const {
  if (!source.is(reshape_op()) && !source.is(transpose_op()) && !source.is(slice_op())) return std::nullopt;
  if (batch_rule_of(source) == BatchRule::whole) return std::nullopt;
  StridedView view = *this;
  view.source = source.input(0);
  if (source.is(reshape_op())) return view;

  const auto own = dense_strides(source.shape(), 1);
  const auto inner = dense_strides(view.source.shape(), 1);
  view.offset = source.is(slice_op()) ? source.attributes().get<int64_t>("begin") * inner[axis_of(source)] : 0;
  LoopNest copy;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const int64_t from = source.is(slice_op()) ? axis : source.attributes().get<Dims>("order")[axis];
    copy.push({source.shape()[axis].factor, inner[from], own[axis]});
  }
  // Each axis of the view must stay within one loop of the copy.
  for (StridedLoop loop = copy.pop(); loop.size > 1; loop = copy.pop()) {
    int64_t reach = offset / loop.to_stride % loop.size;
    view.offset += reach * loop.from_stride;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const int64_t distance = strides[axis] / loop.to_stride;
      if (sizes[axis] == 1 || distance == 0 || distance >= loop.size) continue;
      if (strides[axis] % loop.to_stride != 0) return std::nullopt;
      reach += distance * (sizes[axis] - 1);
      view.strides[axis] = distance * loop.from_stride;
    }
    if (reach >= loop.size) return std::nullopt;
  }
  return view;
}

}  // namespace plait

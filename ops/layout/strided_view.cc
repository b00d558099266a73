#include "plait/ops/layout/strided_view.h"

#include "plait/ops/common/axis.h"
#include "plait/ops/common/patterns.h"
#include "plait/ops/layout/gather.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

/// Where a slice begins, or the one position that a gather picks.
std::optional<int64_t> first_position(const Value& node) {
  if (node.is(slice_op())) return node.attributes().get<int64_t>("begin");
  const std::optional<double> index = node.is(gather_op()) ? known_number(node.input(1)) : std::nullopt;
  if (!index) return std::nullopt;
  const Dim size = node.input(0).shape()[axis_of(node)];
  const bool is_inside = !size.batched && *index >= 0 && *index < static_cast<double>(size.factor);
  return is_inside ? std::optional(static_cast<int64_t>(*index)) : std::nullopt;
}

}  // namespace

StridedView::StridedView(Value value, const Shape& shape) : source(std::move(value)), sizes(shape.at(1)) {
  const auto dense = dense_strides(shape, 1);
  strides.assign(dense.begin(), dense.begin() + shape.rank());
}

std::optional<StridedView> StridedView::through_source() const {
  const std::optional<int64_t> begin = first_position(source);
  if (!source.is(reshape_op()) && !source.is(transpose_op()) && !begin) return std::nullopt;
  if (batch_rule_of(source) == BatchRule::whole) return std::nullopt;
  StridedView view = *this;
  view.source = source.input(0);
  if (source.is(reshape_op())) return view;

  Shape shape = source.shape();
  if (source.is(gather_op())) {
    shape = view.source.shape();
    shape[axis_of(source)] = 1;
  }
  const auto own = dense_strides(shape, 1);
  const auto inner = dense_strides(view.source.shape(), 1);
  view.offset = begin ? *begin * inner[axis_of(source)] : 0;
  LoopNest copy;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t from = begin ? axis : source.attributes().get<Dims>("order")[axis];
    copy.push({shape[axis].factor, inner[from], own[axis]});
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

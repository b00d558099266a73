#include "plait/graph/compiler/loop_layout.h"

#include <algorithm>

namespace plait {
namespace {

ElementCount count_along(Dim dim) { return {dim.factor, dim.batched ? 1 : 0}; }

/// The walk over a window along all the axes of a loop of this rank.
LoopLayout::Walk walk_over(const FusedLoop::Window& window, int rank) {
  LoopLayout::Walk walk{.strides = std::vector<ElementCount>(rank)};
  ElementCount stride{1};
  for (int axis = window.whole.rank() - 1; axis >= 0; --axis) {
    if (axis == window.start.axis) walk.offset = stride * ElementCount{window.start.begin};
    if (window.shape[axis] != Dim(1)) walk.strides[window.whole.rank() - 1 - axis] = stride;
    stride = stride * count_along(window.whole[axis]);
  }
  return walk;
}

}  // namespace

LoopLayout::LoopLayout(const Shape& shape, const std::vector<FusedLoop::Window>& windows) {
  for (const FusedLoop::Window& window : windows) walks.push_back(walk_over(window, shape.rank()));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Dim size = shape[shape.rank() - 1 - axis];
    if (size == Dim(1)) continue;
    const auto goes_on = [&](const Walk& walk) {
      return walk.strides[axis] == walk.strides[sizes.size() - 1] * sizes.back();
    };
    if (!sizes.empty() && std::ranges::all_of(walks, goes_on)) {
      sizes.back() = sizes.back() * count_along(size);
      continue;
    }
    for (Walk& walk : walks) walk.strides[sizes.size()] = walk.strides[axis];
    sizes.push_back(count_along(size));
  }
  for (Walk& walk : walks) walk.strides.resize(sizes.size());
  if (!sizes.empty()) return;
  sizes.push_back({1});
  for (Walk& walk : walks) walk.strides.push_back({1});
}

}  // namespace plait

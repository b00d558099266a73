#pragma once

#include <vector>

#include "plait/graph/compiler/fused_loop.h"

namespace plait {

/// A number of elements that may grow with the rows in a tile: factor · rows^power.
struct ElementCount {
  int64_t at(int64_t rows) const {
    int64_t count = factor;
    for (int i = 0; i < power; ++i) count *= rows;
    return count;
  }

  friend ElementCount operator*(ElementCount a, ElementCount b) {
    return {a.factor * b.factor, a.factor == 0 || b.factor == 0 ? 0 : a.power + b.power};
  }
  friend bool operator==(ElementCount a, ElementCount b) = default;

  int64_t factor = 0;
  int power = 0;
};

/// Where the elements of some windows lie, along as few axes as can describe them all. The fastest axis comes first.
struct LoopLayout {
  LoopLayout(const Shape& shape, const std::vector<FusedLoop::Window>& windows);

  struct Walk {
    ElementCount offset;
    std::vector<ElementCount> strides;  ///< A stride is zero along an axis on which the window is repeated.
  };

  std::vector<ElementCount> sizes;  ///< There is at least one axis.
  std::vector<Walk> walks;          ///< Each window has one.
};

}  // namespace plait

#pragma once

#include "tests/ops/table.h"

namespace plait {

/// A pool, computed by plain loops.
struct PoolCase {
  std::string variant;
  Dims image;
  Extent window;
  Extent stride;
  bool by_maximum = false;

  Shape pooled_shape() const {
    return {batch, (image[0] - window.height) / stride.height + 1, (image[1] - window.width) / stride.width + 1,
            image[2]};
  }

  /// Calls `body` with each window's index, the index of each pixel that counts for it, and that pixel's weight.
  void for_each_share(const Array& ranked, const std::function<void(const Dims&, const Dims&, double)>& body) const {
    for_each_index(pooled_shape().at(ranked.dims[0]), [&](const Dims& at) {
      Dims best;
      for_each_index({window.height, window.width}, [&](const Dims& cell) {
        const Dims pixel{at[0], at[1] * stride.height + cell[0], at[2] * stride.width + cell[1], at[3]};
        if (best.empty() || ranked[pixel] > ranked[best]) best = pixel;
        if (!by_maximum) body(at, pixel, 1 / static_cast<double>(window.height * window.width));
      });
      if (by_maximum) body(at, best, 1);
    });
  }
};

}  // namespace plait

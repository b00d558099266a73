#pragma once

#include <cstdint>

namespace plait {

/// A size or a step in an image: `{2, 3}`, or `2` for both directions.
struct Extent {
  constexpr Extent(int64_t both) : height(both), width(both) {}
  constexpr Extent(int64_t down, int64_t across) : height(down), width(across) {}

  friend constexpr bool operator==(Extent a, Extent b) = default;

  int64_t height;
  int64_t width;
};

}  // namespace plait

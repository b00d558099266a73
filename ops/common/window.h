#pragma once

#include "plait/graph/value.h"

namespace plait {

/// A size or a stride in an image: `{2, 3}`, or `2` for both directions.
struct Extent {
  constexpr Extent(int64_t both) : height(both), width(both) {}
  constexpr Extent(int64_t down, int64_t across) : height(down), width(across) {}

  constexpr int64_t area() const { return height * width; }
  Dims dims() const { return {height, width}; }

  friend constexpr bool operator==(Extent a, Extent b) = default;

  int64_t height;
  int64_t width;
};

/// Reads an attribute that must hold two sizes of at least 1.
Extent extent_attribute(const Attributes& attributes, std::string_view name);

/// The height and width of `images`. Throws unless they are [count, height, width, channels], fixed but for the count.
Extent image_size(const Value& images);

/// How many windows fit an image. Throws if none does.
Extent window_count(Extent image, Extent window, Extent stride, Extent dilation = 1);

}  // namespace plait

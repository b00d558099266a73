#include "plait/ops/common/window.h"

#include <algorithm>

#include "plait/graph/base/error.h"

namespace plait {

Extent extent_attribute(const Attributes& attributes, std::string_view name) {
  constexpr int64_t kMaxSize = 1 << 24;
  const auto& sizes = attributes.get<Dims>(name);
  if (sizes.size() != 2 || std::ranges::min(sizes) < 1 || std::ranges::max(sizes) > kMaxSize) {
    fail("the ", name, " must be two numbers from 1 to ", kMaxSize, ", not ", to_string(sizes));
  }
  return {sizes[0], sizes[1]};
}

Extent image_size(const Value& images) {
  const Shape& shape = images.shape();
  if (shape.rank() != 4 || Shape(shape.begin() + 1, shape.end()).batched()) {
    fail(images, " does not have the axes [batch, height, width, channels]");
  }
  return {shape.fixed(1), shape.fixed(2)};
}

Extent window_count(Extent image, Extent window, Extent stride, Extent dilation) {
  const Extent reach{element_count({window.height - 1, dilation.height}) + 1,
                     element_count({window.width - 1, dilation.width}) + 1};
  if (reach.height > image.height || reach.width > image.width) {
    fail("a window of ", reach.height, "x", reach.width, " does not fit images of ", image.height, "x", image.width);
  }
  return {(image.height - reach.height) / stride.height + 1, (image.width - reach.width) / stride.width + 1};
}

}  // namespace plait

#pragma once

#include <vector>

#include "plait/ops/common/window.h"

namespace plait {

/// The sizes of a convolution, which its two gradients share. Its inputs are called images, and its outputs maps.
struct ConvSizes {
  int64_t group_inputs() const { return inputs / groups; }
  int64_t group_outputs() const { return outputs / groups; }
  /// The number of weights in one filter, and so of terms in one output.
  int64_t taps() const { return filter.area() * group_inputs(); }
  int64_t image_elements() const { return image.area() * inputs; }
  int64_t map_elements() const { return map.area() * outputs; }
  double flops(int64_t batch_size) const {
    return 2.0 * static_cast<double>(count.at(batch_size)) * static_cast<double>(map_elements()) *
           static_cast<double>(taps());
  }

  bool is_padded() const { return before != Extent(0) || after != Extent(0); }
  Extent padded_image() const {
    return {before.height + image.height + after.height, before.width + image.width + after.width};
  }
  /// Whether the padding on each side is less than the span of a filter. That of a node always is.
  bool has_narrow_padding() const;
  /// The same convolution, of images that already hold the padding.
  ConvSizes on_padded_images() const;

  Dim count;         ///< The number of images.
  Extent image = 0;  ///< The size without padding.
  Extent filter = 0;
  Extent map = 0;
  Extent stride = 1;
  Extent dilation = 1;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
  Extent before = 0;  ///< The zeros above and to the left of each image, which are not stored.
  Extent after = 0;   ///< Those below and to the right.
};

/// For each position in the maps, the offset in one image of the patch that it reads. There must be no padding.
std::vector<int32_t> patch_corners(const ConvSizes& sizes);
/// For each tap, the offset of its pixel from a patch's corner.
std::vector<int32_t> patch_taps(const ConvSizes& sizes);

/// Which of images, filters and maps a kernel computes from the other two.
enum class ConvResult : uint8_t { maps, images, filters };

}  // namespace plait

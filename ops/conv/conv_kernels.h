#pragma once

#include <optional>
#include <vector>

#include "plait/graph/op.h"
#include "plait/ops/common/window.h"
#include "plait/ops/kernels/gemm.h"

namespace plait {

/// The sizes of a convolution without padding, which its two gradients share.
struct ConvSizes {
  int64_t group_inputs() const { return inputs / groups; }
  int64_t group_outputs() const { return outputs / groups; }
  /// The numbers that one output reads.
  int64_t taps() const { return filter.area() * group_inputs(); }
  int64_t image_elements() const { return image.area() * inputs; }
  int64_t map_elements() const { return map.area() * outputs; }
  double flops(int64_t batch_size) const {
    return 2.0 * static_cast<double>(count.at(batch_size)) * static_cast<double>(map_elements()) *
           static_cast<double>(taps());
  }

  Dim count;  ///< Of images.
  Extent image = 0;
  Extent filter = 0;
  Extent map = 0;
  Extent stride = 1;
  Extent dilation = 1;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
};

/// Which of images, filters and maps a kernel computes from the other two.
enum class ConvResult : uint8_t { maps, images, filters };

const Op& conv_op(ConvResult result);
/// Nothing, if the node is of another op.
std::optional<ConvResult> conv_result(const Value& node);

/// Checks the operands of the op that finds `result`, and works out all sizes from them.
ConvSizes conv_sizes(ConvResult result, const std::vector<Value>& inputs, const Attributes& attributes);
/// Of a node of any of the three ops.
ConvSizes conv_sizes(const Value& node);

/// Convolutions as matrix products over the images' patches, which are addressed where they lie and never copied.
class PatchProducts {
 public:
  PatchProducts(const ConvSizes& sizes, DType dtype);

  /// Computes the maps at `count` positions from `first` on, counted through all images, into the start of `maps`.
  void maps(const void* images, const void* filters, const void* bias, int64_t first, int64_t count, void* maps) const;

  /// Inputs: maps, and filters as [outputs, height, width, inputs].
  void images(const Call& call) const;

  /// Inputs: images and maps.
  void filters(const Call& call) const;

 private:
  const std::byte* at(const void* array, int64_t element) const {
    return static_cast<const std::byte*>(array) + element * size_;
  }
  std::byte* at(void* array, int64_t element) const { return static_cast<std::byte*>(array) + element * size_; }

  ConvSizes sizes_;
  DType dtype_;
  int64_t size_;
  int64_t images_at_once_;        // Several small ones make one product.
  std::vector<int32_t> corners_;  // Of each position's patch, through that many images.
  std::vector<int32_t> taps_;     // From a patch's corner.
  // The positions column by column, so that those computed together write patches that lie apart.
  std::vector<int32_t> corners_by_column_;
  std::vector<int32_t> maps_by_column_;
};

}  // namespace plait

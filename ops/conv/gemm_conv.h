#pragma once

#include <vector>

#include "plait/graph/kernel.h"
#include "plait/ops/common/conv_sizes.h"

namespace plait {

/// Computes convolutions directly, as GEMMs whose left operand is the images' patches. Tables of offsets address the
/// patches where they lie, so there is no im2col copy.
class ImplicitGemm {
 public:
  ImplicitGemm(const ConvSizes& sizes, DType dtype);

  /// Computes the maps at the positions from `begin` to `end`, which are counted through all images. `bias` may be
  /// null.
  void maps(const void* images, const void* filters, const void* bias, int64_t begin, int64_t end, void* maps) const;

  /// Computes the images from `begin` to `end`. The filters have the axes [outputs, height, width, inputs].
  void images(const void* maps, const void* filters, int64_t begin, int64_t end, void* images) const;

  /// Computes the filters' gradient over `count` images, for the taps from `begin` to `end`.
  void filters(const void* images, const void* maps, int64_t count, int64_t begin, int64_t end, bool accumulate,
               void* filters) const;

 private:
  ConvSizes sizes_;
  DType dtype_;
  int64_t images_at_once_;        // Several small images share one GEMM.
  std::vector<int32_t> corners_;  // The offset of each position's patch, through that many images.
  std::vector<int32_t> taps_;     // The offset of each tap from its patch's corner.
  // These list the positions column by column, so that those which are computed together write patches that lie apart.
  std::vector<int32_t> corners_by_column_;
  std::vector<int32_t> maps_by_column_;
};

/// The kernel that computes `result` with an ImplicitGemm. It suits every convolution.
Kernel gemm_conv_kernel(ConvResult result, const ConvSizes& sizes, DType dtype, bool has_bias);

}  // namespace plait

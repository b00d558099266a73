#pragma once

#include "plait/graph/kernel.h"
#include "plait/ops/common/conv_sizes.h"

namespace plait {

/// Adds padding to a kernel that was made for `sizes.on_padded_images()`, by giving it a padded copy of the images in
/// its scratch memory. If the images are its result, they are cropped from there.
Kernel with_padded_copy(Kernel kernel, ConvResult result, const ConvSizes& sizes, const KernelSpec& spec);

}  // namespace plait

#pragma once

#include "plait/graph/builtins/builtins.h"
#include "plait/ops/common/window.h"

namespace plait {

// Both pool `images` [batch, height, width, channels]. A stride of 0 means the window's size. Rows and columns that do
// not fill a window are dropped. The nodes are "max_pool" and "mean_pool", with the Dims "window" and "stride".

/// One of equal maxima gets the whole gradient. NaN stays NaN.
Value max_pool(const Arg& images, Extent window, Extent stride = 0);
Value mean_pool(const Arg& images, Extent window, Extent stride = 0);

}  // namespace plait

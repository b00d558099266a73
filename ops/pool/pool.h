#pragma once

#include "plait/graph/builtins/builtins.h"
#include "plait/ops/common/window.h"

namespace plait {

// Both pool `images` [batch, height, width, channels]. A stride of 0 means the window's size. Rows and columns that do
// not fill a window are dropped. The nodes are "max_pool" and "mean_pool", with the Dims "window" and "stride".
// Padding, of at most half the window on each side, becomes a `pad` before them.

/// One of equal maxima gets the whole gradient. NaN stays NaN. The padding counts as -∞.
Value max_pool(const Arg& images, Extent window, Extent stride = 0, Extent padding = 0);
/// The padding counts as zeros.
Value mean_pool(const Arg& images, Extent window, Extent stride = 0, Extent padding = 0);

// These pool whole images, or whole sequences [batch, time, features], into [batch, channels].

Value global_max_pool(const Arg& x);
Value global_mean_pool(const Arg& x);

enum class Interpolation { nearest, bilinear };

/// Enlarges `images` by whole factors. Pixels are squares, as with PyTorch's `align_corners=False`.
Value upsample(const Arg& images, Extent factor, Interpolation interpolation = Interpolation::nearest);

}  // namespace plait

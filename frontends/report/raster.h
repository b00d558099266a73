#pragma once

#include <string>

#include "plait/models/experiment/picture.h"

namespace plait::report {

/// Lays the tiles out in a grid, enlarged by a whole factor to fill a page, or as far as a tile stays within
/// `max_side` pixels. Returns uint8 [height, width, channels].
Tensor render(const Mosaic& mosaic, int64_t max_side = INT64_MAX);

/// Colours each element, from blue at -`limit` through white to red at `limit`. Returns uint8 [rows, columns, 3]. A
/// colour deepens as the square root of the magnitude, so that a few large elements do not hide the rest.
Tensor render(const Heatmap& heatmap, float limit);

/// The largest finite magnitude, or 1 if there is none above 0.
float largest_magnitude(const Tensor& values);

/// Encodes uint8 [height, width, 1 or 3] as a PNG file.
std::string to_png(const Tensor& pixels);

}  // namespace plait::report

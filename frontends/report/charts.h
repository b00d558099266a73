#pragma once

#include <string>

#include "plait/models/experiment/picture.h"

namespace plait::report {

/// Draws lines and dots over labelled axes. Points that are not finite are left out, and positive values that span more
/// than a factor of 10 get a logarithmic y axis, unless the axes are equal.
std::string to_svg(const Plot& plot);

/// Draws the matrix beside its scale of colours.
std::string to_svg(const Heatmap& heatmap);

/// Draws the counts with the names of the classes. More than 40 classes are drawn as a heatmap.
std::string to_svg(const Confusion& confusion);

}  // namespace plait::report

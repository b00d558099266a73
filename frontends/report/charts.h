#pragma once

#include <string>

#include "plait/models/experiment/picture.h"

namespace plait::report {

/// Lines and dots over labelled axes. Points that are not finite are left out, and positive values that span more than
/// a factor of 10 get a logarithmic y axis, unless the axes are equal.
std::string to_svg(const Plot& plot);

/// The matrix beside its scale of colours.
std::string to_svg(const Heatmap& heatmap);

/// The counts with the names of the classes; for more than 40 classes, a heatmap of the counts.
std::string to_svg(const Confusion& confusion);

}  // namespace plait::report

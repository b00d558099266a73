#pragma once

#include <filesystem>

#include "plait/models/experiment/picture.h"

namespace plait {

/// Writes the mosaic as a report draws it: `save_png(mosaic_of_filters(model["c1.weights"]), "filters.png")`.
void save_png(const Mosaic& mosaic, const std::filesystem::path& path);

}  // namespace plait

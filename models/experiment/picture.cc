#include "plait/models/experiment/picture.h"

#include <algorithm>

#include "plait/graph/base/error.h"

namespace plait {
namespace {

/// Transposes [count, rows, columns] to [count, columns, rows].
Tensor swap_last_axes(const Tensor& stack) {
  const int64_t rows = stack.dim(1);
  const int64_t columns = stack.dim(2);
  const Tensor from = stack.to_real();
  Tensor to = Tensor::uninitialized({stack.rows(), columns, rows});
  for (int64_t i = 0; i < stack.rows() * rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      to.data<float>()[(i / rows * columns + j) * rows + i % rows] = from.data<float>()[i * columns + j];
    }
  }
  return to;
}

}  // namespace

Mosaic mosaic_of_rows(const Tensor& rows, const Dims& image, Mosaic::Scale scale) {
  if (image.size() != 3) fail("a tile must be [height, width, channels], not ", to_string(image));
  const int64_t channels = image[2];
  if (channels == 1 || channels == 3)
    return {rows.to_real().clone().reshaped({-1, image[0], image[1], channels}), scale};
  const Tensor planes = swap_last_axes(rows.reshaped({-1, image[0] * image[1], channels}));
  return {planes.reshaped({-1, image[0], image[1], 1}), scale};
}

Mosaic mosaic_of_filters(const Tensor& weights, const Dims& image) {
  constexpr int64_t kMaxFilters = 1024;
  const Dims tile = image.empty() && weights.rank() == 4 ? Dims{weights.dim(0), weights.dim(1), weights.dim(2)} : image;
  if (tile.size() != 3 || weights.rank() < 2 || weights.size() == 0 ||
      weights.size() / weights.dim(-1) != element_count(tile)) {
    fail("weights of ", to_string(weights.dims()), " need the [height, width, channels] of one filter",
         image.empty() ? "" : text(", which are not ", to_string(image)));
  }
  const int64_t count = weights.dim(-1);
  const Tensor filters = swap_last_axes(weights.reshaped({1, -1, count})).reshaped({count, -1});
  return mosaic_of_rows(filters.slice(0, std::min(count, kMaxFilters)), tile, Mosaic::Scale::each);
}

Mosaic mosaic_of_versions(const std::vector<Tensor>& versions, const Dims& image) {
  const int64_t lines = std::ssize(versions);
  const Tensor all({lines, versions.at(0).size()});
  for (int64_t line = 0; line < lines; ++line) all.slice(line, line + 1).copy_from(versions[line].to_real());
  Mosaic mosaic = mosaic_of_rows(all, image);
  mosaic.columns = mosaic.tiles.rows() / lines;
  return mosaic;
}

Series dots(std::string name, const Tensor& points) {
  Series series{.name = std::move(name), .joined = false};
  for (int64_t row = 0; row < points.rows(); ++row) {
    series.x.push_back(points.at(2 * row));
    series.y.push_back(points.at(2 * row + 1));
  }
  return series;
}

}  // namespace plait

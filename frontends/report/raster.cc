#include "plait/frontends/report/raster.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "plait/graph/base/error.h"
#include "plait/graph/base/machine.h"

namespace plait::report {
namespace {

constexpr int64_t kMosaicWidth = 1020;
constexpr int64_t kMosaicHeight = 800;
constexpr int64_t kMaxZoom = 16;
constexpr int64_t kTileGap = 2;
constexpr double kGapShade = 24;

/// The values that are drawn as black and as white.
struct Contrast {
  double black;
  double white;

  uint8_t shade(float value) const {
    const double share = (value - black) / (white - black);
    return static_cast<uint8_t>(std::lround(255 * (std::isnan(share) ? 0.5 : std::clamp(share, 0.0, 1.0))));
  }
};

Contrast around_zero(const Tensor& values) {
  const float limit = largest_magnitude(values);
  return {-limit, limit};
}

Contrast least_to_greatest(const Tensor& values) {
  Contrast contrast{std::numeric_limits<double>::max(), std::numeric_limits<double>::lowest()};
  for (const double value : values.span<float>()) {
    if (std::isfinite(value)) contrast = {std::min(contrast.black, value), std::max(contrast.white, value)};
  }
  return contrast;
}

/// Draws a tile [1, height, width, channels] with its corner at (`top`, `left`).
void paint_tile(const Tensor& tile, Contrast contrast, int64_t zoom, const Tensor& canvas, int64_t top, int64_t left) {
  const int64_t channels = tile.dim(3);
  const int64_t line_size = tile.dim(2) * zoom * channels;
  const int64_t stride = canvas.row_size();
  const float* value = tile.data<float>();
  for (int64_t y = 0; y < tile.dim(1); ++y) {
    uint8_t* line = canvas.data<uint8_t>() + (top + y * zoom) * stride + left * channels;
    for (uint8_t* pixel = line; pixel < line + line_size; pixel += zoom * channels) {
      for (int64_t channel = 0; channel < channels; ++channel) pixel[channel] = contrast.shade(*value++);
      for (int64_t i = channels; i < zoom * channels; ++i) pixel[i] = pixel[i - channels];
    }
    for (int64_t copy = 1; copy < zoom; ++copy) std::copy_n(line, line_size, line + copy * stride);
  }
}

}  // namespace

float largest_magnitude(const Tensor& values) {
  float largest = 0;
  for (const float value : values.span<float>()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest > 0 ? largest : 1;
}

Tensor render(const Mosaic& mosaic, int64_t max_side) {
  const Tensor& tiles = mosaic.tiles;
  if (tiles.rank() != 4 || tiles.size() == 0 || (tiles.dim(3) != 1 && tiles.dim(3) != 3)) {
    fail("a mosaic needs tiles of [count, height, width, 1 or 3], not ", to_string(tiles.dims()));
  }
  const int64_t count = tiles.rows();
  const int64_t columns = mosaic.columns > 0 ? mosaic.columns : std::lround(std::ceil(std::sqrt(count)));
  const int64_t rows = ceil_div(count, columns);
  const int64_t fitting = std::min(kMosaicHeight / (rows * tiles.dim(1)), kMosaicWidth / (columns * tiles.dim(2)));
  const int64_t zoom =
      std::clamp<int64_t>(std::min(fitting, max_side / std::max(tiles.dim(1), tiles.dim(2))), 1, kMaxZoom);
  const int64_t down = tiles.dim(1) * zoom + kTileGap;
  const int64_t across = tiles.dim(2) * zoom + kTileGap;

  Tensor canvas =
      Tensor::full({rows * down + kTileGap, columns * across + kTileGap, tiles.dim(3)}, kGapShade, DType::uint8);
  const Contrast shared = least_to_greatest(tiles);
  for (int64_t index = 0; index < count; ++index) {
    const Tensor tile = tiles.slice(index, index + 1);
    const Contrast contrast = mosaic.scale == Mosaic::Scale::each ? around_zero(tile) : shared;
    paint_tile(tile, contrast, zoom, canvas, index / columns * down + kTileGap, index % columns * across + kTileGap);
  }
  return canvas;
}

Tensor render(const Heatmap& heatmap, float limit) {
  const Tensor& values = heatmap.values;
  if (values.rank() != 2 || values.size() == 0) fail("a heatmap needs a matrix, not ", to_string(values.dims()));
  constexpr std::array<int, 3> kBlue = {30, 90, 190};
  constexpr std::array<int, 3> kRed = {190, 35, 45};
  Tensor pixels({values.dim(0), values.dim(1), 3}, DType::uint8);
  uint8_t* pixel = pixels.data<uint8_t>();
  for (const float value : values.span<float>()) {
    const int strength = Contrast{0, 1}.shade(std::sqrt(std::abs(value) / limit));
    for (const int full : value < 0 ? kBlue : kRed)
      *pixel++ = static_cast<uint8_t>(255 - (255 - full) * strength / 255);
  }
  return pixels;
}

std::string to_png(const Tensor& pixels) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.dim(1)),
                  .height = static_cast<png_uint_32>(pixels.dim(0)),
                  .format = pixels.dim(2) == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY,
                  .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data<uint8_t>(), 0, nullptr) == 0) {
    fail("cannot make a PNG file: ", image.message);
  }
  file.resize(size);
  return file;
}

}  // namespace plait::report

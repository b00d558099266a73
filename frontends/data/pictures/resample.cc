#include <algorithm>
#include <array>
#include <cmath>

#include "plait/frontends/data/pictures/picture.h"
#include "plait/graph/base/error.h"

namespace plait::reading {
namespace {

/// Calls `add(old position, weight)` for the old pixels under one new pixel. The weights sum to 1.
template <class F>
void for_covered_pixels(int64_t position, int64_t old_size, int64_t new_size, const F& add) {
  // In units of 1 / (old_size * new_size) of the axis, all edges are whole numbers.
  const int64_t begin = position * old_size;
  const int64_t end = begin + old_size;
  for (int64_t old = begin / new_size; old * new_size < end; ++old) {
    const int64_t overlap = std::min(end, (old + 1) * new_size) - std::max(begin, old * new_size);
    add(old, static_cast<float>(overlap) / static_cast<float>(old_size));
  }
}

/// One channel of a pixel after it is changed from `old_channels` to `new_channels`, between grey and colour.
float converted_channel(const float* pixel, int64_t old_channels, int64_t new_channels, int64_t channel) {
  constexpr std::array<float, 3> kLuma = {0.299F, 0.587F, 0.114F};  // These are the weights of ITU-R BT.601.
  if (old_channels == 3 && new_channels == 1) return kLuma[0] * pixel[0] + kLuma[1] * pixel[1] + kLuma[2] * pixel[2];
  return pixel[old_channels == 1 ? 0 : channel];
}

template <class T>
void resample_pixels(const T* source, ImageSize from, T* target, ImageSize to) {
  std::vector<float> row(from.width * from.channels);
  for (int64_t y = 0; y < to.height; ++y) {
    std::ranges::fill(row, 0.0F);
    for_covered_pixels(y, from.height, to.height, [&](int64_t old_y, float weight) {
      for (size_t i = 0; i < row.size(); ++i) row[i] += weight * static_cast<float>(source[old_y * row.size() + i]);
    });
    for (int64_t x = 0; x < to.width; ++x) {
      for (int64_t channel = 0; channel < to.channels; ++channel) {
        float mean = 0;
        for_covered_pixels(x, from.width, to.width, [&](int64_t old_x, float weight) {
          mean += weight * converted_channel(&row[old_x * from.channels], from.channels, to.channels, channel);
        });
        *target++ = static_cast<T>(std::is_integral_v<T> ? std::min(std::round(mean), 255.0F) : mean);
      }
    }
  }
}

}  // namespace

void resample(const Tensor& source, const Tensor& target) {
  const ImageSize from{source.dim(0), source.dim(1), source.dim(2)};
  const ImageSize to{target.dim(0), target.dim(1), target.dim(2)};
  if (from.channels != to.channels && from.channels * to.channels != 3) {
    fail("images that are ", from, " cannot be made ", to);
  }
  if (from == to) {
    target.copy_from(source);
  } else if (source.dtype() == DType::uint8) {
    resample_pixels(source.data<uint8_t>(), from, target.data<uint8_t>(), to);
  } else {
    resample_pixels(source.data<float>(), from, target.data<float>(), to);
  }
}

}  // namespace plait::reading

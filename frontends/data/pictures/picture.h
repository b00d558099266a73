#pragma once

#include <filesystem>

#include "plait/graph/tensor.h"

namespace plait::reading {

struct ImageSize {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;

  Dims dims() const { return {height, width, channels}; }

  friend bool operator==(const ImageSize& a, const ImageSize& b) = default;
};

/// "28x28 grey".
std::ostream& operator<<(std::ostream& out, const ImageSize& size);

/// The size of a PNG or JPEG picture, from its header.
ImageSize picture_size(const std::filesystem::path& file);

/// uint8 [height, width, 1 or 3]. What is transparent is laid on white.
Tensor read_picture(const std::filesystem::path& file);

/// Fills `target` from `source`, both [height, width, channels] of one type, uint8 or float32. Each new pixel is the
/// mean of the area that it covers. Colour may become grey, and grey colour.
void resample(const Tensor& source, const Tensor& target);

}  // namespace plait::reading

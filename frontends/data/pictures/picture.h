#pragma once

#include <filesystem>
#include <optional>

#include "plait/graph/tensor.h"

namespace plait::reading {

struct ImageSize {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;

  Dims dims() const { return {height, width, channels}; }

  friend bool operator==(const ImageSize& a, const ImageSize& b) = default;
};

/// Prints, for example, "28x28 grey".
std::ostream& operator<<(std::ostream& out, const ImageSize& size);

struct PictureInfo {
  ImageSize size;
  bool deep = false;  ///< Whether a sample has more than 8 bits.
};

/// Tells what `read_picture` will give. For most formats it parses only the header.
PictureInfo picture_info(const std::filesystem::path& file);

/// The picture as Pillow gives it after `exif_transpose`, as [height, width, 1 or 3], with what is transparent laid on
/// white. It is uint8 with 255 for white, or int32 with 65535 for white if the file is deep.
Tensor read_picture(const std::filesystem::path& file);

/// Fills `target` from `source`, both [height, width, channels] of one type, uint8 or float32. Each new pixel is the
/// mean of the area that it covers. Colour may become grey, and grey colour.
void resample(const Tensor& source, const Tensor& target);

/// A flat example needs at least so many numbers to be taken for an image.
inline constexpr int64_t kMinFlatPixels = 64;

/// The side of a square of `count` pixels, if there is one.
std::optional<int64_t> square_side(int64_t count);

}  // namespace plait::reading

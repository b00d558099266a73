#pragma once

#include <string>

#include "tests/frontends/data/samples.h"

namespace samples {

/// What to store in a picture file. Each format ignores the settings that it does not have.
struct Picture {
  int height;
  int width;
  Numbers samples;  ///< With 1 to 4 channels: grey or RGB, and perhaps alpha.
  int bits = 8;
  int orientation = 0;      ///< 0 writes no tag.
  bool interlaced = false;  ///< A JPEG is then progressive.
  bool cmyk = false;        ///< Whether four channels are inks.

  int channels() const { return static_cast<int>(samples.size()) / height / width; }
};

std::string png(const Picture& picture);
std::string jpeg(const Picture& picture);
std::string pnm(const Picture& picture);
/// Big-endian and uncompressed. Samples of 32 bits are floats.
std::string tiff(const Picture& picture);
/// Lossless.
std::string webp(const Picture& picture);
/// A fourth channel goes into the unused byte of a plain 32-bit file.
std::string bmp(const Picture& picture);
/// Grey only. The frame lies `margin` pixels from the top and the left.
std::string gif(const Picture& picture, int margin = 0);

/// The PNG file with one more chunk, just after its header or just before its end.
std::string with_png_chunk(std::string file, const std::string& type, const std::string& body, bool at_end = false);
/// The JPEG file with an APP1 marker at its start.
std::string with_jpeg_marker(std::string file, const std::string& body);
std::string exif(int orientation, char byte_order = '<');

}  // namespace samples

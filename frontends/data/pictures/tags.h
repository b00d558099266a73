// What picture files say about themselves, where the decoding libraries do not pass it on.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace plait::reading {

enum class TiffTag {
  bits_per_sample = 258,
  photometric = 262,
  orientation = 274,
  extra_samples = 338,
  sample_format = 339
};

/// The first value of an integer tag in the first directory of a TIFF or BigTIFF file, if it is there and intact.
/// An EXIF block has the same layout.
std::optional<uint64_t> tiff_tag(std::string_view tiff, TiffTag tag);

/// The orientation that an EXIF block gives, or else an XMP packet, as in Pillow. Either may be empty.
int orientation_in(std::string_view exif, std::string_view xmp);

/// Whether the marker that ends a JPEG file follows its pixels. GraphicsMagick passes on only libjpeg's first warning,
/// so a harmless one would hide that the file is cut off.
bool jpeg_has_its_end(std::string_view jpeg);

/// The digits of the width, the height and the number for white in a PGM or PPM file. Those that are missing are empty.
std::array<std::string_view, 3> pnm_header(std::string_view pnm);

}  // namespace plait::reading

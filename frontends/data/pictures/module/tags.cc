#include "plait/frontends/data/pictures/module/tags.h"

#include "plait/frontends/data/io/byte_order.h"

namespace plait::reading {

std::optional<uint64_t> tiff_tag(std::string_view tiff, TiffTag tag) {
  enum Type { kByte = 1, kShort = 3, kSignedShort = 8, kLong8 = 16 };
  constexpr uint64_t kBigTiffVersion = 43;
  const auto number = [&](uint64_t at, uint64_t size) -> uint64_t {
    const bool inside = at <= tiff.size() && size <= tiff.size() - at;
    return inside ? unsigned_at(tiff.data() + at, static_cast<int>(size), tiff.starts_with("MM")) : 0;
  };
  const bool big_tiff = number(2, 2) == kBigTiffVersion;
  const uint64_t word = big_tiff ? 8 : 4;
  const uint64_t count_size = big_tiff ? 8 : 2;
  const uint64_t directory = number(word, word);
  // An entry is a tag and a type of two bytes each, then a word for the count and a word for the values.
  uint64_t entry = directory + count_size;
  for (uint64_t left = number(directory, count_size); left > 0 && entry < tiff.size(); --left, entry += 4 + 2 * word) {
    if (number(entry, 2) != static_cast<uint64_t>(tag)) continue;
    const uint64_t type = number(entry + 2, 2);
    const uint64_t size = type == kByte ? 1 : type == kShort || type == kSignedShort ? 2 : type == kLong8 ? 8 : 4;
    // Values that do not fit in their word lie at the offset that it holds.
    const uint64_t value = entry + 4 + word;
    return number(number(entry + 4, word) <= word / size ? value : number(value, word), size);
  }
  return std::nullopt;
}

int orientation_in(std::string_view exif, std::string_view xmp) {
  using namespace std::string_view_literals;
  if (exif.starts_with("Exif\0\0"sv)) exif.remove_prefix(6);
  std::optional<uint64_t> orientation = tiff_tag(exif, TiffTag::orientation);
  for (const std::string_view key : {"tiff:Orientation=\""sv, "tiff:Orientation>"sv}) {
    const size_t at = xmp.find(key);
    if (!orientation && at != std::string_view::npos && at + key.size() < xmp.size()) {
      orientation = xmp[at + key.size()] - '0';
    }
  }
  return orientation && *orientation >= 1 && *orientation <= 8 ? static_cast<int>(*orientation) : 1;
}

int png_orientation(std::string_view png) {
  constexpr size_t kSignatureSize = 8;
  constexpr size_t kChunkOverhead = 12;  // A chunk's body lies between its length and type and its checksum.
  std::string_view exif;
  std::string_view xmp;
  for (size_t at = kSignatureSize; at + kChunkOverhead <= png.size();) {
    const size_t size = unsigned_at(&png[at], 4, true);
    const std::string_view type = png.substr(at + 4, 4);
    const std::string_view body = png.substr(at + 8, size);
    if (type == "eXIf") exif = body;
    if (type == "iTXt" && body.starts_with("XML:com.adobe.xmp")) xmp = body;
    at += kChunkOverhead + size;
  }
  return orientation_in(exif, xmp);
}

bool jpeg_has_its_end(std::string_view jpeg) {
  constexpr uint8_t kEnd = 0xd9;
  for (size_t at = jpeg.find('\xff', 2); at < jpeg.size() - 1; at = jpeg.find('\xff', at + 1)) {
    const auto marker = static_cast<uint8_t>(jpeg[at + 1]);
    if (marker == kEnd) return true;
    // A segment is skipped whole, because it may hold a thumbnail with an end of its own.
    const bool starts_segment = marker >= 0xc0 && marker != 0xff && (marker < 0xd0 || marker > kEnd);
    if (starts_segment && at + 4 <= jpeg.size()) at += 1 + unsigned_at(&jpeg[at + 2], 2, true);
  }
  return false;
}

std::string_view pnm_white(std::string_view pnm) {
  constexpr std::string_view kDigits = "0123456789";
  // It is the third number after the magic bytes. A comment runs from '#' to the end of its line.
  size_t at = 2;
  for (int numbers = 0; (at = pnm.find_first_of("#0123456789", at)) != std::string_view::npos;) {
    const bool comment = pnm[at] == '#';
    const size_t end = comment ? pnm.find_first_of("\r\n", at) : pnm.find_first_not_of(kDigits, at);
    if (!comment && ++numbers == 3) return pnm.substr(at, end - at);
    at = end;
  }
  return {};
}

}  // namespace plait::reading

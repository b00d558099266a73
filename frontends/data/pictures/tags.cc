#include "plait/frontends/data/pictures/tags.h"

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

std::array<std::string_view, 3> pnm_header(std::string_view pnm) {
  std::array<std::string_view, 3> numbers;
  // The numbers follow two magic bytes. A comment runs from '#' to the end of its line.
  for (size_t at = 2, found = 0; found < numbers.size() && (at = pnm.find_first_of("#0123456789", at)) < pnm.size();) {
    const bool comment = pnm[at] == '#';
    const size_t end = comment ? pnm.find_first_of("\r\n", at) : pnm.find_first_not_of("0123456789", at);
    if (!comment) numbers[found++] = pnm.substr(at, end - at);
    at = end;
  }
  return numbers;
}

}  // namespace plait::reading

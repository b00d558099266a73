#include "plait/graph/base/printable.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace plait {
namespace {

/// The length of the printable UTF-8 character that starts `bytes`, or 0 if there is none.
size_t printable_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > bytes.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char next : bytes.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // A code below its length's minimum is overlong, or one of the control characters 0x80 to 0x9f.
  constexpr char32_t kMinCode[] = {0xa0, 0x800, 0x10000};
  const bool is_character = (code < 0xd800 || code > 0xdfff) && code != 0xfffe && code != 0xffff && code <= 0x10ffff;
  return is_character && code >= kMinCode[length - 2] ? length : 0;
}

}  // namespace

std::string printable(std::string_view text, size_t max_bytes) {
  std::string shown;
  while (!text.empty() && shown.size() < max_bytes) {
    const size_t length = printable_length(text);
    shown += length > 0 ? text.substr(0, length) : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return text.empty() ? shown : shown + "...";
}

std::string in_quotes(std::string_view text) {
  constexpr size_t kMaxQuotedBytes = 100;
  return "'" + printable(text, kMaxQuotedBytes) + "'";
}

}  // namespace plait

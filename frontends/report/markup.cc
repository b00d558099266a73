#include "plait/frontends/report/markup.h"

#include <fmt/format.h>

#include <bit>
#include <cstdint>

namespace plait::report {
namespace {

/// The length of the printable UTF-8 character that `text` starts with, or 0.
size_t printable_length(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(first);
  if (length == 0) return first >= ' ' || first == '\n' || first == '\t' ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = first & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr uint32_t kMinOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code < kMinOfLength[length] || reserved ? 0 : length;
}

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) {
      escaped += "\uFFFD";
    } else if (std::string_view("<>&\"'").find(text[0]) != std::string_view::npos) {
      escaped += fmt::format("&#{};", int{text[0]});
    } else {
      escaped += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

std::string data_url(std::string_view media_type, std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string url = fmt::format("data:{};base64,", media_type);
  for (size_t start = 0; start < bytes.size(); start += 3) {
    const std::string_view group = bytes.substr(start, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < group.size(); ++i) bits |= uint32_t{static_cast<uint8_t>(group[i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) url += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return url;
}

std::string svg_file(int width, int height, std::string_view elements) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='system-ui, sans-serif' font-size='12' fill='#3b4453'>\n"
      "<rect width='{0}' height='{1}' fill='white'/>\n{2}</svg>\n",
      width, height, elements);
}

std::string svg_text(double x, double y, std::string_view text, std::string_view anchor, int turn) {
  return fmt::format("<text transform='translate({:.1f} {:.1f}) rotate({})' dy='.35em' text-anchor='{}'>{}</text>\n", x,
                     y, -turn, anchor, escape(text));
}

}  // namespace plait::report

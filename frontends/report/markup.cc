#include "plait/frontends/report/markup.h"

#include <fmt/format.h>

#include <cstdint>

#include "plait/graph/base/printable.h"

namespace plait::report {

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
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

#include "plait/frontends/data/io/text.h"

#include <fast_float/fast_float.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <memory>

namespace plait::reading {
namespace {

std::string normalized(std::string_view text, int options) {
  utf8proc_uint8_t* result = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &result,
                                 static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, decltype(&std::free)> owner(result, std::free);
  if (size < 0) fail("the name ", in_quotes(text), " is not UTF-8 text");
  return {result, result + size};
}

}  // namespace

Decoder::Decoder(std::string encoding)
    : encoding_(std::move(encoding)), converter_(iconv_open("UTF-8", encoding_.c_str())) {
  if (reinterpret_cast<intptr_t>(converter_) == -1) fail("there is no encoding ", in_quotes(encoding_));
}

Decoder::~Decoder() { iconv_close(converter_); }

std::string Decoder::decode(std::string_view bytes) {
  pending_ += bytes;
  std::string decoded(pending_.size() * 4, '\0');
  char* in = pending_.data();
  char* out = decoded.data();
  size_t in_left = pending_.size();
  size_t out_left = decoded.size();
  const bool stopped = iconv(converter_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1);
  if (stopped && (errno != EINVAL || bytes.empty())) {
    fail("this is not ", encoding_, " text; if it is a table, name its ", Setting{"encoding"},
         ", such as UTF-16 or CP1252");
  }
  pending_.erase(0, pending_.size() - in_left);
  decoded.resize(decoded.size() - out_left);
  return decoded;
}

std::string to_utf8(std::string_view bytes, const std::string& encoding) {
  Decoder decoder(encoding);
  try {
    const std::string decoded = decoder.decode(bytes);
    return decoded + decoder.decode({});
  } catch (const Error&) {
    fail(in_quotes(bytes), " is not ", encoding, " text");
  }
}

std::string composed(std::string_view text) { return normalized(text, 0); }

std::string folded(std::string_view text) { return normalized(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD); }

std::string listed(const std::vector<std::string>& texts) {
  constexpr size_t kMaxListed = 12;
  std::string list;
  for (size_t i = 0; i < std::min(texts.size(), kMaxListed); ++i) list += (i > 0 ? ", " : "") + in_quotes(texts[i]);
  return texts.size() > kMaxListed ? text(list, " and ", texts.size() - kMaxListed, " more") : list;
}

std::string counted(int64_t count, std::string_view noun) {
  if (count == 1) return text("1 ", noun);
  return text(count, ' ', noun, noun.ends_with('s') ? "es" : "s");
}

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double number = 0;
  const char* end = text.data() + text.size();
  const fast_float::parse_options options(fast_float::chars_format::general, decimal_mark);
  const auto [stop, error] = fast_float::from_chars_advanced(text.data(), end, number, options);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<double> parse_any_number(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  return number ? number : parse_number(text, ',');
}

bool means_missing(std::string_view text) {
  constexpr std::array<std::string_view, 12> kMarks = {"",    "?",   "NA",   "N/A",  "n/a", "#N/A",
                                                       "NaN", "nan", "NULL", "null", "inf", "-inf"};
  return std::ranges::find(kMarks, text) != kMarks.end();
}

}  // namespace plait::reading

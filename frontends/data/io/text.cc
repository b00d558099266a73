#include "plait/frontends/data/io/text.h"

#include <fast_float/fast_float.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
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

std::string folded(std::string_view text) {
  // A table's categories are nearly all ASCII, and each cell of theirs comes here.
  std::string small(text);
  for (char& letter : small) {
    if ((letter & 0x80) != 0) return normalized(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return small;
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

std::vector<std::string> words_of(std::string_view name) {
  const auto is_capital = [&](size_t at) { return at < name.size() && name[at] >= 'A' && name[at] <= 'Z'; };
  const auto is_small = [&](size_t at) { return at < name.size() && name[at] >= 'a' && name[at] <= 'z'; };
  std::vector<std::string> words(1);
  for (size_t at = 0; at < name.size(); ++at) {
    const bool in_word = is_capital(at) || is_small(at) || (name[at] >= '0' && name[at] <= '9');
    const bool starts_word = is_capital(at) && at > 0 && (is_small(at - 1) || is_small(at + 1));
    if (!in_word || starts_word) words.emplace_back();
    if (in_word) words.back() += is_capital(at) ? static_cast<char>(name[at] - 'A' + 'a') : name[at];
  }
  // Names such as Xtrain and trainy join two words without a mark.
  for (size_t i = 0, count = words.size(); i < count; ++i) {
    for (const std::string part : {"train", "test"}) {
      for (const std::string role : {"x", "y", "data", "images", "labels"}) {
        if (words[i] != role + part && words[i] != part + role) continue;
        words[i] = part;
        words.push_back(role);
      }
    }
  }
  std::erase(words, "");
  return words;
}

}  // namespace plait::reading

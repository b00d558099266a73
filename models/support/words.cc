#include "plait/models/support/words.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace plait {
namespace {

template <class Number>
bool read_whole_word(std::string_view word, Number& number) {
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size();
}

}  // namespace

std::vector<std::string> split(std::string_view text, char mark) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == mark) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view between) {
  std::string joined;
  for (size_t i = 0; i < parts.size(); ++i) joined.append(i == 0 ? "" : between).append(parts[i]);
  return joined;
}

std::string listed(const std::vector<std::string>& texts, size_t max_listed) {
  std::string list;
  for (size_t i = 0; i < std::min(texts.size(), max_listed); ++i) list += (i > 0 ? ", " : "") + in_quotes(texts[i]);
  return texts.size() > max_listed ? text(list, " and ", texts.size() - max_listed, " more") : list;
}

int64_t parse_integer(std::string_view word, int64_t least, int64_t most) {
  int64_t number = 0;
  if (!read_whole_word(word, number) || number < least || number > most) {
    fail(in_quotes(word), " is not a whole number from ", least, " to ", most);
  }
  return number;
}

double parse_real(std::string_view word, const Range& range) {
  double number = 0;
  if (!read_whole_word(word, number) || !range.contains(number)) {
    fail(in_quotes(word), " is not ", range.wording);
  }
  return number;
}

}  // namespace plait

// The ways in which people spell numbers, truth values and gaps.

#include "plait/frontends/data/tables/cells.h"

#include <algorithm>
#include <array>
#include <span>

#include "plait/frontends/data/io/text.h"

namespace plait::reading {
namespace {

using Marks = std::span<const std::string_view>;

/// A longer sign comes before a shorter one that it contains.
constexpr std::array<std::string_view, 17> kUnits = {"%", "US$", "R$", "$",   "€",   "£",   "¥",   "₹", "₩",
                                                     "₽", "₺",   "zł", "USD", "EUR", "GBP", "CHF", "￥"};
constexpr std::array<std::string_view, 4> kPadding = {" ", "\t", "\u00a0", "\u202f"};
constexpr std::array<std::string_view, 2> kMinusSigns = {"-", "\u2212"};
constexpr std::array<std::string_view, 5> kOtherThousandsMarks = {" ", "\u00a0", "\u202f", "'", "\u2019"};

std::string_view take_prefix(std::string_view& text, Marks marks) {
  for (const std::string_view mark : marks) {
    if (!text.starts_with(mark)) continue;
    text.remove_prefix(mark.size());
    return mark;
  }
  return {};
}

std::string_view take_suffix(std::string_view& text, Marks marks) {
  for (const std::string_view mark : marks) {
    if (!text.ends_with(mark)) continue;
    text.remove_suffix(mark.size());
    return mark;
  }
  return {};
}

/// Whether `whole` has `mark` before each group of three digits, as 1,234,567 has, or is grouped as in India:
/// 12,34,567.
bool is_grouped(std::string_view whole, char mark) {
  const size_t first = whole.find(mark);
  const size_t last = whole.rfind(mark);
  if (first == 0 || first > 3 || whole[0] == '0' || whole.size() - last != 4) return false;
  const size_t period = mark == ',' && first < last && whole[first + 3] == mark ? 3 : 4;
  for (size_t at = 0; at < whole.size(); ++at) {
    const bool mark_is_due = at >= first && at <= last && (at - first) % period == 0;
    if (mark_is_due ? whole[at] != mark : !is_digit(whole[at])) return false;
  }
  return true;
}

bool is_one_of(std::string_view cell, Marks words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return spells(cell, word); });
}

}  // namespace

bool spells(std::string_view text, std::string_view small) {
  return std::ranges::equal(text, small, [](char letter, char wanted) {
    return (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) == wanted;
  });
}

std::string_view unpadded(std::string_view cell) {
  // Nearly every cell starts and ends with a visible letter of ASCII, and must pass quickly.
  const auto visible = [](unsigned char letter) { return letter > ' ' && letter < 0x80; };
  if (cell.empty() || (visible(cell.front()) && visible(cell.back()))) return cell;
  while (!take_prefix(cell, kPadding).empty() || !take_suffix(cell, kPadding).empty()) continue;
  return cell;
}

std::optional<double> parse_amount(std::string_view cell, char decimal_mark) {
  constexpr size_t kMaxSize = 64;
  if (const std::optional<double> number = parse_number(cell, decimal_mark)) return number;
  if (cell.size() > kMaxSize || std::ranges::none_of(cell, is_digit)) return std::nullopt;

  bool negative = cell.starts_with('(') && cell.ends_with(')');
  if (negative) cell = cell.substr(1, cell.size() - 2);
  negative = negative || !take_prefix(cell, kMinusSigns).empty();
  if (!negative && cell.starts_with('+')) cell.remove_prefix(1);
  std::string_view unit = take_prefix(cell, kUnits);
  if (unit.empty()) unit = take_suffix(cell, kUnits);
  cell = unpadded(cell);
  if (!unit.empty()) negative = negative || !take_prefix(cell, kMinusSigns).empty();
  if (cell.empty() || (!is_digit(cell[0]) && cell[0] != decimal_mark)) return std::nullopt;

  const char thousands_mark = decimal_mark == ',' ? '.' : ',';
  std::string plain;
  std::string_view whole = cell.substr(0, cell.find(decimal_mark));
  const std::string_view fraction = cell.substr(whole.size());
  while (!whole.empty()) {
    if (!take_prefix(whole, kOtherThousandsMarks).empty()) {
      plain += thousands_mark;
    } else {
      plain += whole[0];
      whole.remove_prefix(1);
    }
  }
  if (plain.find(thousands_mark) != std::string::npos && !is_grouped(plain, thousands_mark)) return std::nullopt;
  std::erase(plain, thousands_mark);
  // An exponent gives 12.3% the very bits of 0.123, which a division would not.
  const std::optional<double> number =
      parse_number(plain.append(fraction).append(unit == "%" ? "e-2" : ""), decimal_mark);
  return number && negative ? std::optional(-*number) : number;
}

std::string_view unit_of(std::string_view cell) {
  const auto* unit = std::ranges::find_if(kUnits, [&](std::string_view sign) { return cell.find(sign) != cell.npos; });
  return unit == kUnits.end() ? std::string_view() : *unit;
}

std::optional<bool> parse_truth(std::string_view cell) {
  constexpr std::array<std::string_view, 9> kTrue = {"true", "yes", "t", "y", "wahr", "ja", "vrai", "oui", "verdadero"};
  constexpr std::array<std::string_view, 9> kFalse = {"false", "no",   "f",   "n",    "falsch",
                                                      "nein",  "faux", "non", "falso"};
  if (is_one_of(cell, kTrue)) return true;
  return is_one_of(cell, kFalse) ? std::optional(false) : std::nullopt;
}

bool is_gap(std::string_view cell) {
  constexpr std::array<std::string_view, 11> kMarks = {"",     "?",    "na",   "n/a",  "#n/a", "nan",
                                                       "-nan", "null", "<na>", "n.a.", "\\n"};
  return is_one_of(cell, kMarks);
}

bool is_gap_among_numbers(std::string_view cell) {
  constexpr std::array<std::string_view, 5> kMarks = {"none", "nat", ".", "\u2013", "\u2014"};
  const bool hyphens = !cell.empty() && cell.find_first_not_of('-') == std::string_view::npos;
  return hyphens || is_one_of(cell, kMarks);
}

std::string category_key(std::string_view cell) {
  std::string key = folded(unpadded(cell));
  if (key == "true") return "yes";
  if (key == "false") return "no";
  // pandas writes the codes of a column with gaps as reals.
  const bool real_code = key.size() > 2 && key.ends_with(".0") && std::all_of(key.begin(), key.end() - 2, is_digit);
  if (real_code) key.resize(key.size() - 2);
  return key;
}

std::string_view loose_key(std::string_view key) {
  if (key.size() > 1 && key.ends_with('.')) key.remove_suffix(1);
  if (!std::ranges::all_of(key, is_digit)) return key;
  while (key.size() > 1 && key.starts_with('0')) key.remove_prefix(1);
  return key;
}

}  // namespace plait::reading

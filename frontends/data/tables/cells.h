#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace plait::reading {

/// A number as people write it, with `decimal_mark`. It may have marks between thousands, a currency sign, brackets for
/// a loss, or a percent sign, which divides it by 100.
std::optional<double> parse_amount(std::string_view cell, char decimal_mark);

/// The currency or percent sign in a cell, or nothing.
std::string_view unit_of(std::string_view cell);

/// The value of a word such as "yes", "N" or "False". The numbers 0 and 1 are not words.
std::optional<bool> parse_truth(std::string_view cell);

/// Whether a cell is empty or has a usual mark for a missing value, such as NA.
bool is_gap(std::string_view cell);

/// Whether a cell such as "None" or "-" would be a gap among numbers. Among words, it is one of them.
bool is_gap_among_numbers(std::string_view cell);

/// What all spellings of one category have in common, whatever their padding, letter case or ".0".
std::string category_key(std::string_view cell);

/// A category's key without the zeros that a spreadsheet drops, and the full stop that ends some files' lines.
std::string_view loose_key(std::string_view key);

/// The cell without the blanks at its ends, which quotation marks may have kept.
std::string_view unpadded(std::string_view cell);

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Whether `text` is `small` in any letter case of ASCII.
bool spells(std::string_view text, std::string_view small);

}  // namespace plait::reading

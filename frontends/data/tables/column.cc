#include "plait/frontends/data/tables/column.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "plait/frontends/data/tables/cells.h"
#include "plait/frontends/data/tables/dates.h"

namespace plait::reading {
namespace {

std::optional<CellReading> read_as_number(std::string_view cell, char likely_mark, bool stated) {
  const char other_mark = likely_mark == ',' ? '.' : ',';
  const bool has_mark = std::ranges::any_of(cell, [](char letter) { return letter == '.' || letter == ','; });
  const std::optional<double> likely = parse_amount(cell, likely_mark);
  // A mark can separate thousands only if three digits follow it, and most numbers are spared the second reading.
  const size_t last = cell.find_last_of(".,");
  const bool may_differ = has_mark && (!likely || !is_digit(cell.back()) || cell.size() - last == 4);
  const std::optional<double> other = may_differ && !stated ? parse_amount(cell, other_mark) : std::nullopt;
  if (!likely && !other) return std::nullopt;
  CellReading reading{Trait::number, likely ? *likely : *other};
  if (std::abs(reading.number) > std::numeric_limits<float>::max()) return std::nullopt;
  if (!has_mark) return reading;
  if (likely && other) {
    reading.notation = cell[last] == '.' ? Trait::unclear_point : Trait::unclear_comma;
  } else {
    reading.notation = (likely ? likely_mark : other_mark) == '.' ? Trait::needs_point : Trait::needs_comma;
  }
  return reading;
}

std::optional<CellReading> read_as_date(std::string_view cell) {
  const std::optional<DateNumbers> day_first = parse_date(cell, true);
  const std::optional<DateNumbers> month_first = parse_date(cell, false);
  if (!day_first && !month_first) return std::nullopt;
  CellReading reading{Trait::date};
  if (day_first != month_first) {
    reading.notation = !month_first ? Trait::needs_day_first
                       : !day_first ? Trait::needs_month_first
                                    : Trait::unclear_order;
  }
  return reading;
}

bool is_open_range(std::string_view word) {
  const bool open = word.starts_with('<') || word.starts_with('>') || word.ends_with('+');
  return (open && std::ranges::any_of(word, is_digit)) ||
         spells(word.substr(std::max<size_t>(word.size(), 4) - 4), "more");
}

}  // namespace

CellReading read_cell(std::string_view cell, char likely_mark, bool stated) {
  // Most cells of a large table are small whole numbers, which need no thought about marks.
  uint32_t whole = 0;
  const char* end = cell.data() + cell.size();
  if (const auto [stop, error] = std::from_chars(cell.data(), end, whole); error == std::errc() && stop == end) {
    return {Trait::number, static_cast<double>(whole)};
  }
  if (std::ranges::any_of(cell, is_digit)) {
    if (const std::optional<CellReading> number = read_as_number(cell, likely_mark, stated)) return *number;
    if (const std::optional<CellReading> date = read_as_date(cell)) return *date;
    return {parse_time(cell) ? Trait::time : Trait::word};
  }
  if (is_gap(cell)) return {Trait::gap};
  if (is_gap_among_numbers(cell)) return {Trait::gap_among_numbers};
  return {parse_truth(cell) ? Trait::truth : Trait::word};
}

inline void Column::see(Trait trait, std::string_view cell, int64_t line) {
  constexpr size_t kMaxQuoted = 200;
  if (counts_[static_cast<size_t>(trait)]++ == 0) firsts_[trait] = {line, std::string(cell.substr(0, kMaxQuoted))};
}

void Column::compare(std::string_view cell) {
  if (hashes_.size() > kMaxCategories) return;
  ++compared_;
  hashes_.insert(std::hash<std::string>()(category_key(cell)));
}

void Column::add_number(std::string_view cell, double number, int64_t line) {
  constexpr size_t kCompactDateSize = 8;
  rises_ = rises_ && number > range_.greatest;
  falls_ = falls_ && number < range_.least;
  range_ = {std::min(range_.least, number), std::max(range_.greatest, number)};
  const int64_t integer = std::abs(number) < 0x1p62 ? static_cast<int64_t>(number) : 0;
  const bool is_whole = static_cast<double>(integer) == number || std::abs(number) >= 0x1p62;
  whole_ = whole_ && is_whole;
  sum_ += static_cast<uint64_t>(integer);
  sum_of_squares_ += static_cast<uint64_t>(integer) * static_cast<uint64_t>(integer);
  if (is_whole && number >= 0 && number <= UINT8_MAX) {
    bytes_seen_[integer] = true;
  } else if (std::ssize(few_numbers_) <= kFewNumbers && std::ranges::count(few_numbers_, number) == 0) {
    few_numbers_.push_back(number);
  }

  const bool leading_zero = cell.size() > 1 && cell[0] == '0' && std::ranges::all_of(cell, is_digit);
  if (leading_zero) see(Trait::leading_zero, cell, line);
  if (leading_zero || counts_all) compare(cell);
  if (cell.size() == kCompactDateSize && is_whole && parse_date(cell, true)) see(Trait::compact_date, cell, line);
  const bool plain = is_digit(cell.back()) && (is_digit(cell[0]) || (cell[0] == '-' && is_digit(cell[1])));
  if (const std::string_view unit = plain ? std::string_view() : unit_of(cell); !unit.empty()) {
    if (unit_.empty()) unit_ = unit;
    see(unit == unit_ ? Trait::unit : Trait::other_unit, cell, line);
  }
}

void Column::add(std::string_view cell, const CellReading& reading, int64_t line) {
  see(reading.type, cell, line);
  if (reading.notation) see(*reading.notation, cell, line);
  if (reading.type == Trait::number) return add_number(cell, reading.number, line);
  if (reading.type == Trait::gap || reading.type == Trait::gap_among_numbers) return;
  compare(cell);
  if (reading.type == Trait::truth && cell.size() == 1)
    ++(spells(cell, "t") || spells(cell, "f") ? letters_t_f_ : letters_y_n_);
  if (reading.type != Trait::word) return;
  longest_word_ = std::max(longest_word_, cell.size());
  blanks_ += std::ranges::count(cell, ' ');
  if (is_open_range(cell)) see(Trait::open_range, cell, line);
}

bool Column::counts_rows() const {
  const int64_t numbers = count(Trait::number);
  const double span = range_.greatest - range_.least;
  if (!whole_ || numbers == 0 || range_.least < 0 || range_.greatest >= 0x1p53) return false;
  // A sample or a filter leaves jumps, but a measurement that is sorted has ties or larger ones.
  constexpr double kMaxMeanJump = 10;
  const bool even_steps = span > static_cast<double>(numbers) && std::fmod(span, numbers - 1) == 0;
  if (rises_ || falls_) return !even_steps && span < kMaxMeanJump * static_cast<double>(numbers);
  if (span + 1 != static_cast<double>(numbers)) return false;
  uint64_t sum = 0;
  uint64_t sum_of_squares = 0;
  for (int64_t i = 0; i < numbers; ++i) {
    const uint64_t number = static_cast<uint64_t>(range_.least) + i;
    sum += number;
    sum_of_squares += number * number;
  }
  return sum == sum_ && sum_of_squares == sum_of_squares_;
}

bool Column::holds_truth_values() const {
  const bool bits = count(Trait::number) == 0 || (whole_ && range_.least >= 0 && range_.greatest <= 1);
  // Letters alone, such as f, n and y, are more likely codes than two ways to spell truth.
  const bool letter_codes = letters_t_f_ > 0 && letters_y_n_ > 0 && letters_t_f_ + letters_y_n_ == filled();
  return filled() > 0 && bits && others() == count(Trait::truth) && !letter_codes;
}

double Column::blanks_per_word_cell() const {
  return static_cast<double>(blanks_) / static_cast<double>(std::max<int64_t>(count(Trait::word), 1));
}

}  // namespace plait::reading

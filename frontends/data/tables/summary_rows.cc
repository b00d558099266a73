#include "plait/frontends/data/tables/summary_rows.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "plait/frontends/data/io/text.h"

namespace plait::reading {
namespace {

constexpr std::array<std::string_view, 8> kSumWords = {"total", "totals", "grand total", "subtotal",
                                                       "sum",   "summe",  "gesamt",      "totale"};
constexpr std::array<std::string_view, 4> kMeanWords = {"mean", "average", "avg", "median"};

/// Whether the cell starts with one of the words, in any letter case, as "TOTAL:" and "Total 2024" do.
bool starts_with_word(std::string_view cell, std::span<const std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    const auto same = [](char small, unsigned char letter) { return small == std::tolower(letter); };
    return std::ranges::equal(word, cell.substr(0, word.size()), same) &&
           (cell.size() == word.size() || cell[word.size()] == ' ' || cell[word.size()] == ':');
  });
}

}  // namespace

void SummaryRows::Sum::add(double term) {
  total += term;
  largest_term = std::max(largest_term, std::abs(term));
}

/// A sum is evidence only if it is larger than each of its terms. Otherwise an ordinary row could match it by chance.
bool SummaryRows::Sum::matches(double number) const {
  // A spreadsheet adds up the exact numbers and prints rounded ones.
  constexpr double kTolerance = 1e-3;
  const double size = std::abs(total);
  return size > (1 + 2 * kTolerance) * largest_term && std::abs(number - total) <= kTolerance * size;
}

void SummaryRows::add_example(std::span<const double> numbers) {
  for (size_t column = 0; column < numbers.size(); ++column) {
    sums_[column].add(numbers[column]);
    sums_of_group_[column].add(numbers[column]);
  }
}

bool SummaryRows::is_summary(const Record& record, const DecimalMarks& marks) {
  // Nearly every row starts with a number, and must pass quickly.
  if (table_.rows < 2 || record.cells[0].substr(0, 1).find_first_of("-0123456789") == 0) return false;
  const size_t first = std::ranges::find_if_not(record.cells, &std::string_view::empty) - record.cells.begin();
  const std::string_view title = record.cells[first];
  const bool named = starts_with_word(title, kSumWords);
  const bool among_numbers = table_.columns[first].numbers == table_.rows;
  // A total without such a word still has a first cell unlike those above it.
  const Column& column = table_.columns[0];
  const bool stands_out =
      first > 0 ? column.numbers + column.words == table_.rows : among_numbers && !parse_any_number(title);
  const bool summary = (among_numbers && (named || starts_with_word(title, kMeanWords))) ||
                       ((named || stands_out) && holds_sums(record, marks, named));
  if (summary) std::ranges::fill(sums_of_group_, Sum());
  return summary;
}

/// An example must not vanish because one of its numbers happens to match, which is likely below a few rows.
bool SummaryRows::holds_sums(const Record& record, DecimalMarks marks, bool named) const {
  constexpr int64_t kMinRowsForOneSum = 10;
  int64_t numbers = 0;
  int64_t sums = 0;
  int64_t sums_of_group = 0;
  for (size_t column = 0; column < record.width; ++column) {
    const std::optional<double> number = marks.parse(record.cells[column], record.line, column);
    if (!number) continue;
    ++numbers;
    if (sums_[column].matches(*number)) ++sums;
    if (sums_of_group_[column].matches(*number)) ++sums_of_group;
  }
  if (named && sums > 0 && table_.rows >= kMinRowsForOneSum) return true;
  sums = std::max(sums, sums_of_group);
  return 2 * sums > numbers && (named || sums >= 2);
}

}  // namespace plait::reading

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

/// With so many rows above it, a single number is unlikely to match a sum by chance.
constexpr int64_t kMinRowsForOneSum = 10;
/// A spreadsheet adds up the exact numbers and prints rounded ones.
constexpr double kTolerance = 1e-3;

/// Whether the cell starts with one of the words, in any letter case, as "TOTAL:" and "Total 2024" do.
bool starts_with_word(std::string_view cell, std::span<const std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    const auto same = [](char small, unsigned char letter) { return small == std::tolower(letter); };
    return std::ranges::equal(word, cell.substr(0, word.size()), same) &&
           (cell.size() == word.size() || cell[word.size()] == ' ' || cell[word.size()] == ':');
  });
}

bool has_word(const Record& record, std::span<const std::string_view> words) {
  // Nearly every cell starts with a digit, and must pass quickly.
  return std::ranges::any_of(record.cells, [&](std::string_view cell) {
    return !cell.empty() && cell[0] >= 'A' && starts_with_word(cell, words);
  });
}

}  // namespace

void SummaryRows::Sum::add(double term) {
  total += term;
  ++terms;
  largest_term = std::max(largest_term, std::abs(term));
}

/// A sum is evidence only if it is larger than each of its terms. Otherwise an ordinary row could match it by chance.
bool SummaryRows::Sum::matches(double number) const {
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
  const bool names_mean = has_word(record, kMeanWords);
  if (table_.rows < 2) {
    mean_names_examples_ |= names_mean;
    return false;
  }
  const size_t first = std::ranges::find_if_not(record.cells, &std::string_view::empty) - record.cells.begin();
  const std::string_view title = record.cells[first];
  const bool titled = starts_with_word(title, kSumWords);
  const bool named = has_word(record, kSumWords);
  const bool among_numbers = table_.columns[first].numbers == table_.rows;
  // A total without such a word has a first cell unlike those above it, follows a gap, or starts with a long sum.
  const Column& column = table_.columns[0];
  const std::optional<double> number = parse_any_number(title);
  const bool stands_out = first > 0 ? column.numbers + column.words == table_.rows : among_numbers && !number;
  const std::vector<int64_t>& skipped = table_.skipped_rows;
  const bool after_gap = table_.rows > 2 && !skipped.empty() && skipped.back() == table_.rows + std::ssize(skipped) - 1;
  const bool long_sum = table_.rows >= kMinRowsForOneSum && number && sums_[first].matches(*number);
  const bool summary = (among_numbers && (titled || starts_with_word(title, kMeanWords))) ||
                       ((named || stands_out || after_gap || long_sum) && holds_sums(record, marks, named, titled)) ||
                       (names_mean && !mean_names_examples_ &&
                        (holds_means(record, marks, sums_) || holds_means(record, marks, sums_of_group_)));
  mean_names_examples_ |= names_mean && !summary;
  if (summary) std::ranges::fill(sums_of_group_, Sum());
  return summary;
}

/// Whether most of the record's numbers are their columns' means, as far as their digits go.
bool SummaryRows::holds_means(const Record& record, DecimalMarks marks, const std::vector<Sum>& sums) const {
  int64_t numbers = 0;
  int64_t means = 0;
  for (size_t column = 0; column < record.width; ++column) {
    const std::string_view cell = record.cells[column];
    const std::optional<double> number = marks.parse(cell, record.line, column);
    const double mean = sums[column].total / std::max(sums[column].terms, 1.0);
    // In a constant column, any example has the mean.
    if (!number || std::abs(mean) >= (1 - 1e-9) * sums[column].largest_term) continue;
    ++numbers;
    const size_t mark = cell.find_last_of(".,");
    const double rounding = mark == std::string_view::npos ? 0 : 5.01 * std::pow(0.1, cell.size() - mark);
    if (std::abs(*number - mean) <= std::max(rounding, kTolerance * std::abs(mean))) ++means;
  }
  return 2 * means > numbers && (means >= 2 || table_.rows >= kMinRowsForOneSum);
}

/// An example must not vanish because one of its numbers happens to match, which is likely below a few rows.
bool SummaryRows::holds_sums(const Record& record, DecimalMarks marks, bool named, bool one_will_do) const {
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
  if (one_will_do && sums > 0 && table_.rows >= kMinRowsForOneSum) return true;
  sums = std::max(sums, sums_of_group);
  return 2 * sums > numbers && (named || sums >= 2);
}

}  // namespace plait::reading

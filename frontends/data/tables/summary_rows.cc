#include "plait/frontends/data/tables/summary_rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "plait/frontends/data/tables/cells.h"

namespace plait::reading {
namespace {

constexpr std::array<std::string_view, 8> kSumWords = {"total", "totals", "grand total", "subtotal",
                                                       "sum",   "summe",  "gesamt",      "totale"};
constexpr std::array<std::string_view, 4> kMeanWords = {"mean", "average", "avg", "median"};

constexpr std::array<std::string_view, 8> kOtherStatistics = {"min",   "max", "minimum", "maximum",
                                                              "count", "std", "stdev",   "variance"};
constexpr size_t kMaxKeptNumbers = 1 << 21;

/// With so many rows above it, a single number is unlikely to match a sum by chance.
constexpr int64_t kMinRowsForOneSum = 10;
/// A spreadsheet adds up the exact numbers and prints rounded ones.
constexpr double kTolerance = 1e-3;

/// Whether the cell starts with one of the words, in any letter case, as "TOTAL:" and "Total 2024" do.
bool starts_with_word(std::string_view cell, std::span<const std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return spells(cell.substr(0, word.size()), word) &&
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

void SummaryRows::add_example(Readings cells) {
  const bool keeps = first_rows_.size() + cells.size() <= kMaxKeptNumbers;
  for (size_t column = 0; column < cells.size(); ++column) {
    if (keeps) first_rows_.push_back(static_cast<float>(cells[column].number));
    if (cells[column].type != Trait::number) continue;
    sums_[column].add(cells[column].number);
    sums_of_group_[column].add(cells[column].number);
  }
}

bool SummaryRows::is_summary(const Record& record, Readings cells) {
  const bool names_mean = has_word(record, kMeanWords);
  if (table_.rows < 2) {
    mean_names_examples_ |= names_mean;
    return false;
  }
  const size_t first = std::ranges::find_if_not(record.cells, &std::string_view::empty) - record.cells.begin();
  const std::string_view title = record.cells[first];
  const bool titled = starts_with_word(title, kSumWords);
  const bool named = has_word(record, kSumWords);
  const Column& column = table_.columns[first];
  const bool among_numbers = column.filled() > 0 && column.count(Trait::word) + column.count(Trait::truth) == 0;
  const std::vector<int64_t>& skipped = table_.skipped_rows;
  const bool after_gap = table_.rows > 2 && !skipped.empty() && skipped.back() == table_.rows + std::ssize(skipped) - 1;
  // A total without such a word has a first cell unlike those above it, follows a gap, or starts with a long sum.
  const bool stands_out =
      first > 0 ? table_.columns[0].filled() == table_.rows : among_numbers && cells[0].type == Trait::word;
  const bool long_sum = table_.rows >= kMinRowsForOneSum && sums_[first].matches(cells[first].number);
  const bool statistic = title[0] >= 'A' && starts_with_word(title, kOtherStatistics);
  const bool summary =
      (among_numbers && (titled || statistic || starts_with_word(title, kMeanWords))) ||
      ((named || stands_out || after_gap || long_sum) && holds_sums(cells, named, titled)) ||
      (names_mean && !mean_names_examples_ && holds_averages(record, cells)) ||
      (statistic && after_summary_ && title.find(' ') == std::string_view::npos && word_cells(record) == 1);
  mean_names_examples_ |= names_mean && !summary;
  after_summary_ = summary;
  if (summary) std::ranges::fill(sums_of_group_, Sum());
  return summary;
}

int64_t SummaryRows::word_cells(const Record& record) const {
  int64_t count = 0;
  for (size_t position = 0; position < record.width; ++position) {
    const Column& column = table_.columns[position];
    const std::string_view cell = unpadded(record.cells[position]);
    const bool marked = is_gap(cell) || is_gap_among_numbers(cell);
    if (!marked && column.others() > column.count(Trait::number)) ++count;
  }
  return count;
}

double SummaryRows::median_of(size_t column) const {
  std::vector<float> numbers;
  for (size_t at = column; at < first_rows_.size(); at += sums_.size()) {
    if (!std::isnan(first_rows_[at])) numbers.push_back(first_rows_[at]);
  }
  if (numbers.empty()) return NAN;
  std::ranges::sort(numbers);
  return std::midpoint<double>(numbers[(numbers.size() - 1) / 2], numbers[numbers.size() / 2]);
}

bool SummaryRows::holds_averages(const Record& record, Readings cells) const {
  // An example has its other categories filled in, and a summary has only its title.
  if (word_cells(record) > 1) return false;
  const auto holds_means = [&](const std::vector<Sum>& sums) {
    return holds_centres(record, cells,
                         [&](size_t column) { return sums[column].total / std::max(sums[column].terms, 1.0); });
  };
  if (holds_means(sums_) || holds_means(sums_of_group_)) return true;
  if (!has_word(record, std::array<std::string_view, 1>{"median"})) return false;
  // After more rows than are kept, the word alone is enough, since none of them had it.
  return std::ssize(first_rows_) < table_.rows * std::ssize(sums_) ||
         holds_centres(record, cells, [&](size_t column) { return median_of(column); });
}

bool SummaryRows::holds_centres(const Record& record, Readings cells, FunctionRef<double(size_t)> centre_of) const {
  int64_t numbers = 0;
  int64_t centres = 0;
  for (size_t column = 0; column < record.width; ++column) {
    // In a constant column, any example has the mean.
    if (cells[column].type != Trait::number || table_.columns[column].range().is_constant()) continue;
    ++numbers;
    const std::string_view cell = record.cells[column];
    const double centre = centre_of(column);
    const size_t mark = cell.find_last_of(".,");
    const double rounding = mark == std::string_view::npos ? 0 : 5.01 * std::pow(0.1, cell.size() - mark);
    if (std::abs(cells[column].number - centre) <= std::max(rounding, kTolerance * std::abs(centre))) ++centres;
  }
  return 2 * centres > numbers && (centres >= 2 || table_.rows >= kMinRowsForOneSum);
}

/// An example must not vanish because one of its numbers happens to match, which is likely below a few rows.
bool SummaryRows::holds_sums(Readings cells, bool named, bool one_will_do) const {
  int64_t numbers = 0;
  int64_t sums = 0;
  int64_t sums_of_group = 0;
  for (size_t column = 0; column < cells.size(); ++column) {
    if (cells[column].type != Trait::number) continue;
    ++numbers;
    if (sums_[column].matches(cells[column].number)) ++sums;
    if (sums_of_group_[column].matches(cells[column].number)) ++sums_of_group;
  }
  if (one_will_do && sums > 0 && table_.rows >= kMinRowsForOneSum) return true;
  sums = std::max(sums, sums_of_group);
  return 2 * sums > numbers && (named || sums >= 2);
}

}  // namespace plait::reading

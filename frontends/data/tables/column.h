#pragma once

#include <array>
#include <bitset>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "plait/frontends/data/numbers/precision.h"

namespace plait::reading {

inline constexpr size_t kMaxCategories = 100'000;

/// What a cell is, or shows about its column. The first seven are the types of cells.
enum class Trait : uint8_t {
  gap,
  gap_among_numbers,
  number,
  truth,
  date,
  time,
  word,
  needs_point,    ///< A number that only a decimal point explains, such as 0.5 or 1,383.2.
  needs_comma,    ///< The same for a decimal comma.
  unclear_point,  ///< A number such as 1.200, whose point may separate thousands.
  unclear_comma,
  needs_day_first,
  needs_month_first,
  unclear_order,  ///< A date such as 1/2/2024.
  compact_date,   ///< A number that could be a date, such as 20240331.
  leading_zero,
  open_range,  ///< A word such as "3+" or ">5".
  unit,        ///< A number with a currency or percent sign.
  other_unit,  ///< A number with another sign than the column's first.
  count
};

/// A cell, and where it is.
struct Cell {
  int64_t line = 0;
  std::string text;
};

/// What can be told of a cell by itself.
struct CellReading {
  Trait type = Trait::gap;
  double number = NAN;
  std::optional<Trait> notation;  ///< What the cell shows about its decimal mark, or its order of day and month.
};

/// Reads a number with the `likely_mark` if it can, and else with the other decimal mark, unless the mark is `stated`.
CellReading read_cell(std::string_view cell, char likely_mark, bool stated);

/// What one pass over a table finds in a column. Its size is bounded, however many rows there are.
class Column {
 public:
  /// More different numbers than so many are not counted.
  static constexpr int64_t kFewNumbers = 20;

  std::string name;  ///< Empty if it has none.
  /// Whether `distinct` counts numbers too. Otherwise it counts only those with leading zeros.
  bool counts_all = false;

  void add(std::string_view cell, const CellReading& reading, int64_t line);

  int64_t count(Trait trait) const { return counts_[static_cast<size_t>(trait)]; }
  /// The first cell with a trait that some cell has.
  const Cell& first(Trait trait) const { return firsts_.at(trait); }
  /// The cells that are neither numbers nor gaps.
  int64_t others() const { return count(Trait::truth) + count(Trait::date) + count(Trait::time) + count(Trait::word); }
  int64_t filled() const { return count(Trait::number) + others(); }

  /// How many cells were compared with one another, and how many of those differ. It stops past `kMaxCategories`.
  int64_t compared() const { return compared_; }
  int64_t distinct() const { return std::ssize(hashes_); }
  /// How many different numbers there are. A result above `kFewNumbers` may be too low.
  int64_t distinct_numbers() const { return static_cast<int64_t>(bytes_seen_.count() + few_numbers_.size()); }

  const NumberRange& range() const { return range_; }
  bool whole() const { return whole_; }
  bool holds_only_bytes() const { return whole_ && range_.least >= 0 && range_.greatest <= UINT8_MAX; }
  /// Whether the numbers are whole and could count the rows: they run one way with few jumps, or are a shuffled run.
  bool counts_rows() const;
  /// Whether the cells are all 0, 1 and words such as "yes", apart from gaps.
  bool holds_truth_values() const;
  /// Whether the words are codes of two letters, among which NA is Namibia or North America.
  bool holds_short_codes() const { return longest_word_ == 2 && count(Trait::word) > 0; }
  /// The mean number of blanks in a cell that holds words.
  double blanks_per_word_cell() const;

 private:
  void see(Trait trait, std::string_view cell, int64_t line);
  void add_number(std::string_view cell, double number, int64_t line);
  void compare(std::string_view cell);

  std::array<int64_t, static_cast<size_t>(Trait::count)> counts_{};
  NumberRange range_{HUGE_VAL, -HUGE_VAL};
  bool whole_ = true;
  bool rises_ = true;
  bool falls_ = true;
  uint64_t sum_ = 0;  ///< With the next, the sums of the whole numbers and of their squares, modulo 2⁶⁴.
  uint64_t sum_of_squares_ = 0;
  std::bitset<UINT8_MAX + 1> bytes_seen_;
  std::vector<double> few_numbers_;
  std::map<Trait, Cell> firsts_;
  std::string_view unit_;
  int64_t compared_ = 0;
  std::unordered_set<size_t> hashes_;
  size_t longest_word_ = 0;
  int64_t blanks_ = 0;
  int64_t letters_t_f_ = 0;
  int64_t letters_y_n_ = 0;
};

}  // namespace plait::reading

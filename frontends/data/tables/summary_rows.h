#pragma once

#include <span>
#include <vector>

#include "plait/frontends/data/tables/table.h"

namespace plait::reading {

/// Recognizes the rows of totals, subtotals, averages and medians that a spreadsheet puts among the examples.
class SummaryRows {
 public:
  using Readings = std::span<const CellReading>;

  /// `table` is being surveyed, and its columns' counts must be current at each call.
  explicit SummaryRows(const Table& table) : table_(table), sums_(table.columns.size()), sums_of_group_(sums_) {}

  void add_example(Readings cells);

  /// Whether the record starts with a word such as "Total" or "Mean" in a column of numbers, or is marked as a summary
  /// and holds the sums, means or medians of the examples above it. A summary ends a group, and the next counts from
  /// there.
  bool is_summary(const Record& record, Readings cells);

 private:
  struct Sum {
    double total = 0;
    double largest_term = 0;
    double terms = 0;

    void add(double term);
    bool matches(double number) const;
  };

  bool holds_sums(Readings cells, bool named, bool one_will_do) const;
  /// Whether most of the record's numbers are what `centre_of` gives for their columns, as far as their digits go.
  bool holds_centres(const Record& record, Readings cells, FunctionRef<double(size_t)> centre_of) const;
  bool holds_averages(const Record& record, Readings cells) const;
  /// How many of the record's cells in columns of words are filled.
  int64_t word_cells(const Record& record) const;
  double median_of(size_t column) const;

  const Table& table_;
  std::vector<Sum> sums_;
  std::vector<Sum> sums_of_group_;
  std::vector<float> first_rows_;  ///< The numbers of as many examples as a spreadsheet is likely to have.
  bool after_summary_ = false;
  bool mean_names_examples_ = false;  ///< Whether a word such as "average" has turned out to be a class or a name.
};

}  // namespace plait::reading

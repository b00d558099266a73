#pragma once

#include <span>
#include <vector>

#include "plait/frontends/data/tables/decimal_marks.h"
#include "plait/frontends/data/tables/records.h"
#include "plait/frontends/data/tables/table.h"

namespace plait::reading {

/// Recognizes the rows of totals, subtotals and averages that a spreadsheet puts among the examples.
class SummaryRows {
 public:
  /// `table` is being read, and its columns' counts must be current at each call.
  explicit SummaryRows(const Table& table) : table_(table), sums_(table.columns.size()), sums_of_group_(sums_) {}

  void add_example(std::span<const double> numbers);

  /// Whether the record starts with a word such as "Total" or "Mean" in a column of numbers, or is marked as a summary
  /// and holds the sums or means of the examples above it. A summary ends a group, and the next counts from there.
  bool is_summary(const Record& record, const DecimalMarks& marks);

 private:
  struct Sum {
    double total = 0;
    double largest_term = 0;
    double terms = 0;

    void add(double term);
    bool matches(double number) const;
  };

  bool holds_sums(const Record& record, DecimalMarks marks, bool named, bool one_will_do) const;
  bool holds_means(const Record& record, DecimalMarks marks, const std::vector<Sum>& sums) const;

  const Table& table_;
  std::vector<Sum> sums_;
  std::vector<Sum> sums_of_group_;
  bool mean_names_examples_ = false;  ///< Whether a word such as "average" has turned out to be a class or a name.
};

}  // namespace plait::reading

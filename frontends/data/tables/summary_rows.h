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

  /// Whether the record has a word such as "Total" or "Mean" in a column of numbers, or starts as a total would and
  /// holds the sums of the examples above it. A summary ends a group, and the next subtotal counts from there.
  bool is_summary(const Record& record, const DecimalMarks& marks);

 private:
  struct Sum {
    double total = 0;
    double largest_term = 0;

    void add(double term);
    bool matches(double number) const;
  };

  bool holds_sums(const Record& record, DecimalMarks marks, bool named) const;

  const Table& table_;
  std::vector<Sum> sums_;
  std::vector<Sum> sums_of_group_;
};

}  // namespace plait::reading

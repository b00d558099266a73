#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "plait/frontends/data/tables/column_plan.h"

namespace plait::reading {

/// Turns a table's rows into examples, by plans that `check_columns` has passed.
class RowReader {
 public:
  /// If the reader `learns`, it collects the categories. Otherwise it looks them up in the plans.
  RowReader(const Table& table, std::vector<ColumnPlan>& plans, bool learns);

  int64_t width() const { return std::ssize(numbers_); }

  /// Fills a row of `x`, which has `width` numbers in each.
  void read(const Record& record, const Tensor& x, int64_t row);

  /// Sorts the categories that were collected into the plans, and renumbers those of `x` to match.
  void sort_categories(const Tensor& x);

  /// A sentence for each column that had categories which the plans lack.
  std::vector<std::string> notes_on_unseen() const;

 private:
  struct Codes {
    std::unordered_map<std::string, double> by_key;
    std::unordered_map<std::string, double> by_loose_key;
    int64_t unseen = 0;
    std::string first_unseen;
  };

  double number_in(std::string_view cell, const ColumnPlan& plan);
  double code_of(std::string_view cell, const ColumnPlan& plan);
  void count_unseen(std::string_view cell, const ColumnPlan& plan);

  const Table& table_;
  std::vector<ColumnPlan>& plans_;
  bool learns_;
  std::vector<double> numbers_;
  std::map<size_t, Codes> codes_;  ///< By the column's position.
};

/// The numbers of these columns as float64 [rows, columns]. Throws for all cells that are none.
Tensor read_numbers(Table& table, const Positions& positions);

}  // namespace plait::reading

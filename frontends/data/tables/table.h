#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plait/frontends/data/read.h"
#include "plait/frontends/data/tables/column.h"
#include "plait/frontends/data/tables/records.h"
#include "plait/frontends/data/tables/table_layout.h"

namespace plait::reading {

/// Positions of columns, from 0.
using Positions = std::vector<size_t>;

/// What is wrong with a table. It is gathered, so that one error can name it all.
class Problems {
 public:
  void add(std::string problem);
  /// Throws if there are any.
  void report() const;

 private:
  std::vector<std::string> first_ones_;
  int64_t count_ = 0;
};

/// A table that has been surveyed. It holds none of the rows: `for_each_row` reads the file again.
struct Table {
  std::filesystem::path file;
  std::string encoding;
  TableLayout layout;
  char likely_mark = '.';  ///< The decimal mark with which the survey read the numbers that allow both.
  bool mark_is_stated = false;

  int64_t rows = 0;
  std::vector<Column> columns;
  std::vector<std::string> notes;
  std::vector<int64_t> skipped_rows;   ///< The empty rows and the totals, by position among all rows below the header.
  std::vector<int64_t> skipped_lines;  ///< The line of each of those.
  Problems problems;

  bool has_header() const { return !layout.names.empty(); }
  /// "column 5 ('species')".
  std::string title(size_t column) const;
  /// "line 7, column 5 ('species')".
  std::string place(size_t column, const Cell& cell) const;

  /// Whether these columns have a whole number from 0 to 255 in every cell.
  bool holds_only_bytes(const Positions& positions) const;
  /// All columns but those that have neither a name nor a value.
  Positions used_columns() const;

  /// Passes on each of the `rows`, which has a cell for every column.
  void for_each_row(FunctionRef<void(const Record&)> use) const;
};

/// Finds the layout, the rows that are no examples, and what each column holds.
Table survey_table(const std::filesystem::path& file, const DataOptions& options, const HeaderHints& hints = {});

}  // namespace plait::reading

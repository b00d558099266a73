#pragma once

#include <string>
#include <vector>

#include "plait/frontends/data/tables/table.h"
#include "plait/models/table.h"

namespace plait::reading {

/// How one column of a file is read.
struct ColumnPlan {
  size_t position = 0;
  TableColumn column;
  std::string reason;        ///< Why the column is unused, such as "identifiers".
  bool is_inferred = false;  ///< Whether the kind was judged from the cells, so that the user could state another.
  bool notation_is_stated = false;
  char decimal_mark = '.';
  bool day_first = false;
};

/// Decides what a column of training data holds. The result is never a label.
ColumnPlan infer_column(const Table& table, size_t position);

/// The kind that a word of `DataOptions::columns` states, with its notation. Throws for another word.
TableColumn stated_column(const std::string& word);

/// Whether the column's name says that it numbers or identifies the rows, whatever it holds.
bool is_row_identifier(const Table& table, size_t position);

/// Whether the column's name suggests that its numbers are codes.
bool named_like_codes(const std::string& name);

enum class Gaps { allowed, refused };

/// Settles each plan's decimal mark or order of day and month, and adds to the table's problems each column with a cell
/// that does not fit its kind. The notation that a plan already has holds unless the cells contradict it.
void check_columns(Table& table, std::vector<ColumnPlan>& plans, Gaps gaps);

/// Checked plans that read these columns as numbers without gaps.
std::vector<ColumnPlan> number_plans(Table& table, const Positions& positions);

/// A line for each kind of column, which lists the columns of that kind.
std::vector<std::string> summarize_columns(const Table& table, const std::vector<ColumnPlan>& plans);

}  // namespace plait::reading

#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "plait/frontends/data/labels/labels.h"
#include "plait/frontends/data/read.h"
#include "plait/graph/base/function_ref.h"

namespace plait::reading {

/// Positions of columns, from 0.
using Positions = std::vector<size_t>;

/// A cell, and where it is.
struct Cell {
  int64_t line = 0;
  size_t column = 0;
  std::string text;
};

struct Column {
  std::string name;  ///< Empty if it has none.
  int64_t numbers = 0;
  int64_t words = 0;                     ///< The cells that are neither numbers nor empty.
  std::unique_ptr<Cell> first_flaw;      ///< The first cell that is not a number.
  std::unique_ptr<Spellings> spellings;  ///< Kept only for a column that may be the label.
};

/// A table's cells, before any column has a role.
struct Table {
  bool has_header = false;
  int64_t first_line = 0;  ///< The line on which the data starts.
  int64_t rows = 0;
  std::vector<Column> columns;
  std::vector<Tensor> blocks;  ///< Runs of rows, with 0 for what is not a number; float64, or uint8 if that holds them.
  std::vector<std::string> notes;
  std::vector<int64_t> skipped_rows;  ///< The empty rows and the totals, by position among all rows below the header.

  /// "column 5 ('species')".
  std::string title(size_t column) const;
  /// Throws for the first cell of these columns that is not a number, with its line and column.
  void require_numbers(const Positions& positions) const;
  [[noreturn]] void refuse_cell(const Cell& cell, std::string_view advice = {}) const;

  bool holds_only_bytes(const Positions& positions) const;
  /// The numbers of these columns, as [rows, positions].
  Tensor gather(const Positions& positions, DType dtype) const;
  /// All columns but those that have neither a name nor a value.
  Positions used_columns() const;
};

/// Reads a table. Once the names are known, `named_labels` says which columns' spellings to keep, beside those of the
/// first, the last and the first few that hold words.
Table read_table(const std::filesystem::path& file, const DataOptions& options,
                 FunctionRef<Positions(const Table&)> named_labels);

}  // namespace plait::reading

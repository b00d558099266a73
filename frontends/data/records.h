#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/graph/function_ref.h"

struct csv_parser;

namespace plait::reading {

inline constexpr size_t kMostColumns = 500'000;

/// The separator that stands for any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

/// A row of a table, without quotes or the blanks around its cells.
struct Record {
  int64_t line = 0;  ///< Where it starts, from 1.
  std::span<const std::string_view> cells;
  size_t width = 0;  ///< The number of cells up to the last that is not empty.
};

/// Splits text into records with libcsv. Those with nothing in them are left out.
class RecordSplitter {
 public:
  enum class Quotes { strict, lenient };

  RecordSplitter(char separator, Quotes quotes);
  RecordSplitter(const RecordSplitter&) = delete;
  RecordSplitter& operator=(const RecordSplitter&) = delete;
  ~RecordSplitter();

  /// Passes each record that `piece` completes to `use`. An empty piece ends the text.
  void feed(std::string_view piece, FunctionRef<void(const Record&)> use);

 private:
  struct RowEnd {
    size_t cells;  ///< How many of `cell_ends_` lie before it.
    int terminator;
  };

  static void on_cell(void* cell, size_t size, void* splitter);
  static void on_row_end(int terminator, void* splitter);
  void pass_on_records(FunctionRef<void(const Record&)> use);

  std::unique_ptr<csv_parser> parser_;
  char separator_;
  std::string text_;  ///< The cells that have not been passed on, end to end.
  std::vector<size_t> cell_ends_;
  std::vector<RowEnd> row_ends_;
  std::vector<std::string_view> cells_;
  int64_t line_ = 1;
  bool after_carriage_return_ = false;
};

}  // namespace plait::reading

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/graph/base/function_ref.h"

namespace plait::reading {

inline constexpr size_t kMaxColumns = 500'000;

/// The separator that stands for any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

/// A row of a table, without quotes or the blanks around its cells.
struct Record {
  int64_t line = 0;  ///< The line on which the record starts, from 1.
  std::span<const std::string_view> cells;
  size_t width = 0;         ///< The number of cells up to the last that is not empty; 0 for an empty record.
  bool blank_line = false;  ///< Whether the record has not even a separator or a quotation mark.
};

/// Splits text into records, with quotes as in RFC 4180.
class RecordSplitter {
 public:
  /// Whether text after a closing quote, or a quote that is never closed, is an error.
  enum class Quotes { strict, lenient };

  RecordSplitter(char separator, Quotes quotes) : separator_(separator), quotes_(quotes) {}

  /// Passes each record that `piece` completes to `use`. An empty piece ends the text.
  void feed(std::string_view piece, FunctionRef<void(const Record&)> use);

 private:
  enum class State { before_cell, bare, quoted, after_quote, after_cell };

  bool is_separator(char letter) const { return letter == separator_ || (separator_ == kBlanks && letter == '\t'); }
  size_t cell_start() const { return cell_ends_.empty() ? 0 : cell_ends_.back(); }

  void add_to_cell(char letter);
  void end_cell();
  void end_record(FunctionRef<void(const Record&)> use);
  void refuse_quote() const;
  void check_limits() const;

  char separator_;
  Quotes quotes_;
  State state_ = State::before_cell;
  std::string text_;  ///< The cells of the current record, end to end.
  std::vector<size_t> cell_ends_;
  std::vector<std::string_view> cells_;
  int64_t line_ = 1;
  int64_t record_line_ = 1;
  char last_letter_ = 0;
};

}  // namespace plait::reading

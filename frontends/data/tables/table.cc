#include "plait/frontends/data/tables/table.h"

#include <algorithm>

#include "plait/frontends/data/io/file_bytes.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/cells.h"
#include "plait/frontends/data/tables/column_plan.h"
#include "plait/frontends/data/tables/summary_rows.h"

namespace plait::reading {
namespace {

constexpr size_t kTextPiece = 1 << 16;

/// A file as UTF-8 text, a piece at a time.
class TextFile {
 public:
  TextFile(const std::filesystem::path& file, const std::string& encoding)
      : input_(file), decoder_(encoding.empty() ? "UTF-8" : encoding) {}

  bool ended() const { return ended_; }

  std::string read() {
    const std::string bytes = input_.read(kTextPiece);
    ended_ = bytes.empty();
    std::string piece = decoder_.decode(bytes);
    if (piece.find('\0') != std::string::npos) {
      fail("this is not a table or any other known kind of data: it holds NUL bytes (for UTF-16, give ",
           Setting{"encoding"}, ")");
    }
    return piece;
  }

  /// Reads enough of the start to judge the layout by, and drops a byte order mark.
  std::string read_sample() {
    constexpr size_t kUsualSize = 1 << 18;
    constexpr size_t kMaxSize = 1 << 24;
    constexpr int64_t kMinLineEnds = 12;
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    std::string sample;
    int64_t line_ends = 0;
    while (!ended_ && sample.size() < (line_ends < kMinLineEnds ? kMaxSize : kUsualSize)) {
      const std::string piece = read();
      line_ends += std::ranges::count_if(piece, [](char letter) { return letter == '\n' || letter == '\r'; });
      sample += piece;
    }
    if (sample.starts_with(kByteOrderMark)) sample.erase(0, kByteOrderMark.size());
    if (!sample.empty() && sample[0] > 0 && sample[0] < ' ' && sample.find_first_of("\t\r\n") != 0) {
      fail("this is not a table or any other known kind of data: it starts with a control character");
    }
    return sample;
  }

 private:
  UnpackedFile input_;
  Decoder decoder_;
  bool ended_ = false;
};

/// Splits the `sample` that `input` has given, and then the rest.
void split_records(TextFile& input, std::string_view sample, char separator, FunctionRef<void(const Record&)> use) {
  RecordSplitter splitter(separator, RecordSplitter::Quotes::strict);
  for (size_t at = 0; at < sample.size(); at += kTextPiece) splitter.feed(sample.substr(at, kTextPiece), use);
  while (!input.ended()) {
    if (const std::string piece = input.read(); !piece.empty()) splitter.feed(piece, use);
  }
  splitter.feed({}, use);
}

bool has_width(const Record& record, size_t width) { return record.cells.size() >= width && record.width <= width; }

/// Tells the examples from the other records, and shows their cells to the columns.
class Surveyor {
 public:
  explicit Surveyor(Table& table) : table_(table), summary_rows_(table), cells_(table.columns.size()) {}

  void add(const Record& record) {
    if (record.line <= table_.layout.preamble_end) return;
    // A blank line is a row only within the table, so more rows must follow.
    if (record.blank_line) {
      if (table_.has_header() || table_.rows > 0 || table_.columns.size() == 1) ++blank_lines_;
      return;
    }
    for (; blank_lines_ > 0; --blank_lines_) skip_row(record.line - blank_lines_);
    if (record.width == 0) return skip_row(record.line);
    if (!has_width(record, cells_.size())) return add_ragged_row(record);
    for (size_t column = 0; column < cells_.size(); ++column) {
      cells_[column] = read_cell(unpadded(record.cells[column]), table_.likely_mark, table_.mark_is_stated);
    }
    if (summary_rows_.is_summary(record, cells_)) {
      if (summaries_++ == 0) first_summary_line_ = record.line;
      return skip_row(record.line);
    }
    for (size_t column = 0; column < cells_.size(); ++column) {
      table_.columns[column].add(unpadded(record.cells[column]), cells_[column], record.line);
    }
    summary_rows_.add_example(cells_);
    ++table_.rows;
  }

  void finish() {
    if (ragged_rows_ > kMaxRaggedShown)
      table_.problems.add(text("in all, ", ragged_rows_, " lines have another width"));
    if (table_.rows == 0) {
      table_.problems.report();
      fail("the table has no rows of data");
    }
    if (summaries_ > 0) {
      table_.notes.push_back(text("Skipped ", counted(summaries_, "row"), " of totals or averages, ",
                                  summaries_ > 1 ? "the first " : "", "in line ", first_summary_line_, "."));
    }
    if (const int64_t empty_rows = std::ssize(table_.skipped_rows) - summaries_; empty_rows > 0) {
      table_.notes.push_back(text("Skipped ", counted(empty_rows, "empty row"), "."));
    }
  }

 private:
  static constexpr int64_t kMaxRaggedShown = 3;

  void skip_row(int64_t line) {
    table_.skipped_rows.push_back(table_.rows + std::ssize(table_.skipped_rows));
    table_.skipped_lines.push_back(line);
  }

  void add_ragged_row(const Record& record) {
    if (++ragged_rows_ > kMaxRaggedShown) return;
    table_.problems.add(text("line ", record.line, ", which starts with ", in_quotes(record.cells[0]), ", has ",
                             counted(std::ssize(record.cells), "column"), ", but the table has ", cells_.size()));
  }

  Table& table_;
  SummaryRows summary_rows_;
  std::vector<CellReading> cells_;
  int64_t blank_lines_ = 0;
  int64_t summaries_ = 0;
  int64_t first_summary_line_ = 0;
  int64_t ragged_rows_ = 0;
};

}  // namespace

void Problems::add(std::string problem) {
  constexpr int64_t kMaxShown = 30;
  if (++count_ <= kMaxShown) first_ones_.push_back(std::move(problem));
}

void Problems::report() const {
  if (count_ == 0) return;
  if (count_ == 1) fail(first_ones_[0]);
  std::string list;
  for (size_t i = 0; i < first_ones_.size(); ++i) list += text(i > 0 ? "; (" : "(", i + 1, ") ", first_ones_[i]);
  fail(count_, " problems: ", list, count_ > std::ssize(first_ones_) ? "; ..." : "");
}

std::string Table::title(size_t column) const {
  const std::string& name = columns[column].name;
  return text("column ", column + 1, name.empty() ? "" : " (" + in_quotes(name) + ")");
}

std::string Table::place(size_t column, const Cell& cell) const {
  return text("line ", cell.line, ", ", title(column));
}

bool Table::holds_only_bytes(const Positions& positions) const {
  return std::ranges::all_of(positions, [&](size_t position) {
    return columns[position].count(Trait::number) == rows && columns[position].holds_only_bytes();
  });
}

Positions Table::used_columns() const {
  Positions used;
  for (size_t position = 0; position < columns.size(); ++position) {
    const Column& column = columns[position];
    const bool has_text = column.count(Trait::gap) < rows || !column.first(Trait::gap).text.empty();
    if (!column.name.empty() || has_text) used.push_back(position);
  }
  return used;
}

void Table::for_each_row(FunctionRef<void(const Record&)> use) const {
  const auto refuse_change = [] { fail("the file changed while it was being read"); };
  TextFile input(file, encoding);
  const std::string sample = input.read_sample();
  int64_t rows_left = rows;
  split_records(input, sample, layout.separator, [&](const Record& record) {
    if (record.line <= layout.preamble_end || record.width == 0) return;
    if (std::ranges::binary_search(skipped_lines, record.line)) return;
    if (!has_width(record, columns.size()) || rows_left-- == 0) refuse_change();
    use(record);
  });
  if (rows_left > 0) refuse_change();
}

Table survey_table(const std::filesystem::path& file, const DataOptions& options, const HeaderHints& hints) {
  TextFile input(file, options.encoding);
  const std::string sample = input.read_sample();
  Table table{file, options.encoding, find_table_layout(sample, input.ended(), options.header, hints)};
  const TableLayout& layout = table.layout;
  table.likely_mark = options.decimal_comma.value_or(layout.separator == ';') ? ',' : '.';
  table.mark_is_stated = options.decimal_comma.has_value();
  table.notes = layout.notes;
  table.columns.resize(layout.width);
  for (size_t position = 0; position < layout.names.size(); ++position) {
    table.columns[position].name = unpadded(layout.names[position]);
    table.columns[position].counts_all = named_like_codes(layout.names[position]);
  }
  Surveyor surveyor(table);
  split_records(input, sample, layout.separator, [&](const Record& record) { surveyor.add(record); });
  surveyor.finish();
  return table;
}

}  // namespace plait::reading

#include "plait/frontends/data/tables/table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "plait/frontends/data/arrays/stored_array.h"
#include "plait/frontends/data/io/file_bytes.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/decimal_marks.h"
#include "plait/frontends/data/tables/records.h"
#include "plait/frontends/data/tables/summary_rows.h"
#include "plait/frontends/data/tables/table_layout.h"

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
    return sample;
  }

 private:
  UnpackedFile input_;
  Decoder decoder_;
  bool ended_ = false;
};

/// Turns records into a table's blocks of numbers.
class RowCollector {
 public:
  RowCollector(Table& table, const TableLayout& layout, const DataOptions& options)
      : table_(table), marks_(options.decimal_comma), summary_rows_(table), preamble_end_(layout.preamble_end) {}

  void add(const Record& record) {
    constexpr size_t kBlockSize = 1 << 15;
    if (record.line <= preamble_end_) return;
    // A blank line is a row only within the table, so more rows must follow.
    if (record.blank_line) {
      if (table_.has_header || table_.rows > 0 || table_.columns.size() == 1) ++blank_lines_;
      return;
    }
    for (; blank_lines_ > 0; --blank_lines_) skip_row();
    if (record.width == 0) return skip_row();
    const size_t width = table_.columns.size();
    if (record.cells.size() < width || record.width > width) {
      fail("line ", record.line, ", which starts with ", in_quotes(record.cells[0]), ", has ",
           counted(std::ssize(record.cells), "column"), ", but the table has ", width);
    }
    if (summary_rows_.is_summary(record, marks_)) return skip_summary(record);
    for (size_t column = 0; column < width; ++column) block_.push_back(read_cell(record, column));
    summary_rows_.add_example(std::span(block_).last(width));
    ++table_.rows;
    if (block_.size() >= kBlockSize) close_block();
  }

  void finish(char separator) {
    close_block();
    marks_.conclude(table_, separator);
    if (summaries_ > 0) {
      table_.notes.push_back(text("Skipped ", counted(summaries_, "row"), " of totals or averages, ",
                                  summaries_ > 1 ? "the first " : "", "in line ", first_summary_line_, "."));
    }
    if (const int64_t empty_rows = std::ssize(table_.skipped_rows) - summaries_; empty_rows > 0) {
      table_.notes.push_back(text("Skipped ", counted(empty_rows, "empty row"), "."));
    }
  }

 private:
  void skip_row() { table_.skipped_rows.push_back(table_.rows + std::ssize(table_.skipped_rows)); }

  void skip_summary(const Record& record) {
    skip_row();
    if (summaries_++ == 0) first_summary_line_ = record.line;
  }

  double read_cell(const Record& record, size_t position) {
    const std::string_view cell = record.cells[position];
    Column& column = table_.columns[position];
    if (column.spellings) column.spellings->add(cell, record.line);
    // Most cells of a large table are small whole numbers, which need no thought about marks.
    uint32_t whole = 0;
    const char* end = cell.data() + cell.size();
    if (const auto [stop, error] = std::from_chars(cell.data(), end, whole); error == std::errc() && stop == end) {
      ++column.numbers;
      return whole;
    }
    const std::optional<double> number = marks_.parse(cell, record.line, position);
    if (number && std::abs(*number) <= std::numeric_limits<float>::max()) {
      ++column.numbers;
      return *number;
    }
    if (!cell.empty()) ++column.words;
    if (!column.first_flaw) column.first_flaw = std::make_unique<Cell>(Cell{record.line, position, std::string(cell)});
    return 0;
  }

  void close_block() {
    if (block_.empty()) return;
    const Tensor numbers = Tensor::view(std::span(block_), {-1, std::ssize(table_.columns)});
    table_.blocks.push_back(holds_only_bytes(numbers) ? numbers.to(DType::uint8) : numbers.clone());
    block_.clear();
  }

  Table& table_;
  DecimalMarks marks_;
  SummaryRows summary_rows_;
  int64_t preamble_end_;
  int64_t blank_lines_ = 0;
  int64_t summaries_ = 0;
  int64_t first_summary_line_ = 0;
  std::vector<double> block_;
};

void keep_spellings(Table& table, const TableLayout& layout, Positions positions) {
  constexpr size_t kMaxSpelt = 8;
  if (positions.size() > 1) return;  // Several label columns must be numbers.
  positions.insert(positions.end(), {0, table.columns.size() - 1});
  for (size_t column = 0; column < table.columns.size() && positions.size() < kMaxSpelt; ++column) {
    if (layout.starts_with_word[column]) positions.push_back(column);
  }
  for (const size_t column : positions) table.columns[column].spellings = std::make_unique<Spellings>();
}

}  // namespace

std::string Table::title(size_t column) const {
  const std::string& name = columns[column].name;
  return text("column ", column + 1, name.empty() ? "" : " (" + in_quotes(name) + ")");
}

void Table::require_numbers(const Positions& positions) const {
  const Cell* first = nullptr;
  for (const size_t position : positions) {
    const Cell* flaw = columns[position].first_flaw.get();
    if (flaw != nullptr && (first == nullptr || flaw->line < first->line)) first = flaw;
  }
  if (first == nullptr) return;
  if (columns[first->column].numbers == 0)
    refuse_cell(*first, text("; leave the column out with ", Setting{"ignore"}, ", or make it the ", Setting{"label"}));
  const bool may_be_header = !has_header && first->line == first_line && !means_missing(first->text);
  refuse_cell(*first, may_be_header ? text("; if this line is a header, give ", Setting{"header", "true"}) : "");
}

void Table::refuse_cell(const Cell& cell, std::string_view advice) const {
  const std::string place = text("line ", cell.line, ", ", title(cell.column), ": ");
  if (cell.text.empty()) fail(place, "the cell is empty", advice);
  if (parse_number(cell.text)) fail(place, in_quotes(cell.text), " is too large, or has the wrong decimal mark");
  std::string digits = cell.text;
  std::erase_if(digits, [](char letter) { return letter == ',' || letter == '.'; });
  fail(place, in_quotes(cell.text), " is not a finite number",
       parse_number(digits) ? "; if it has marks between thousands, " + decimal_mark_advice() : std::string(advice));
}

bool Table::holds_only_bytes(const Positions& positions) const {
  return std::ranges::all_of(blocks, [&](const Tensor& block) {
    if (block.dtype() == DType::uint8) return true;
    std::vector<int64_t> rows(positions.begin(), positions.end());
    return reading::holds_only_bytes(permute_axes(block, {1, 0}).take(rows));
  });
}

Tensor Table::gather(const Positions& positions, DType dtype) const {
  Tensor gathered = Tensor::uninitialized({rows, std::ssize(positions)}, dtype);
  visit(dtype, [&]<class To>(To) {
    To* next = gathered.data<To>();
    for (const Tensor& block : blocks) {
      visit(block.dtype(), [&]<class From>(From) {
        const From* end = block.data<From>() + block.size();
        for (const From* row = block.data<From>(); row < end; row += columns.size()) {
          for (const size_t position : positions) *next++ = static_cast<To>(row[position]);
        }
      });
    }
  });
  return gathered;
}

Positions Table::used_columns() const {
  Positions used;
  for (size_t position = 0; position < columns.size(); ++position) {
    const Column& column = columns[position];
    if (!column.name.empty() || column.numbers + column.words > 0) used.push_back(position);
  }
  return used;
}

Table read_table(const std::filesystem::path& file, const DataOptions& options,
                 FunctionRef<Positions(const Table&)> named_labels) {
  TextFile input(file, options.encoding);
  const std::string sample = input.read_sample();
  const TableLayout layout = find_table_layout(sample, input.ended(), options.header);

  Table table{.has_header = !layout.names.empty(), .first_line = layout.first_data_line, .notes = layout.notes};
  table.columns.resize(layout.starts_with_word.size());
  for (size_t column = 0; column < layout.names.size(); ++column) table.columns[column].name = layout.names[column];
  keep_spellings(table, layout, named_labels(table));

  RowCollector collector(table, layout, options);
  const auto collect = [&](const Record& record) { collector.add(record); };
  RecordSplitter splitter(layout.separator, RecordSplitter::Quotes::strict);
  for (size_t at = 0; at < sample.size(); at += kTextPiece) {
    splitter.feed(std::string_view(sample).substr(at, kTextPiece), collect);
  }
  while (!input.ended()) {
    if (const std::string piece = input.read(); !piece.empty()) splitter.feed(piece, collect);
  }
  splitter.feed({}, collect);
  if (table.rows == 0) fail("the table has no rows of numbers");
  collector.finish(layout.separator);
  return table;
}

}  // namespace plait::reading

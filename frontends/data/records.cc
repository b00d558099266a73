#include "plait/frontends/data/records.h"

#include <csv.h>

#include <algorithm>

#include "plait/graph/error.h"

namespace plait::reading {
namespace {

constexpr size_t kLongestCell = 1 << 20;
constexpr size_t kLongestRow = 32 << 20;

int64_t count_line_breaks(std::string_view text) {
  int64_t breaks = 0;
  for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++breaks;
  return breaks;
}

}  // namespace

RecordSplitter::RecordSplitter(char separator, Quotes quotes)
    : parser_(std::make_unique<csv_parser>()), separator_(separator) {
  const int strictness = quotes == Quotes::strict ? CSV_STRICT | CSV_STRICT_FINI : 0;
  csv_init(parser_.get(), CSV_REPALL_NL | CSV_EMPTY_IS_NULL | strictness);
  csv_set_delim(parser_.get(), separator);
  csv_set_blk_size(parser_.get(), kLongestCell / 16);
}

RecordSplitter::~RecordSplitter() { csv_free(parser_.get()); }

void RecordSplitter::on_cell(void* cell, size_t size, void* splitter) {
  auto& self = *static_cast<RecordSplitter*>(splitter);
  if (cell == nullptr && self.separator_ == kBlanks) return;
  for (const char letter : std::span(static_cast<const char*>(cell), size)) self.text_.push_back(letter);
  self.cell_ends_.push_back(self.text_.size());
}

void RecordSplitter::on_row_end(int terminator, void* splitter) {
  auto& self = *static_cast<RecordSplitter*>(splitter);
  self.row_ends_.push_back({self.cell_ends_.size(), terminator});
}

void RecordSplitter::feed(std::string_view piece, FunctionRef<void(const Record&)> use) {
  std::string without_tabs;
  if (separator_ == kBlanks) {
    without_tabs = piece;
    std::ranges::replace(without_tabs, '\t', kBlanks);
    piece = without_tabs;
  }
  const bool parsed =
      piece.empty() ? csv_fini(parser_.get(), on_cell, on_row_end, this) == 0
                    : csv_parse(parser_.get(), piece.data(), piece.size(), on_cell, on_row_end, this) == piece.size();
  pass_on_records(use);
  if (!parsed)
    fail("line ", line_, ", column ", cell_ends_.size() + 1, ": a quotation mark is misplaced or never closed");
  if (csv_get_buffer_size(parser_.get()) > kLongestCell) {
    fail("line ", line_, ": a cell is longer than ", kLongestCell >> 20, " MiB, or a quotation mark is never closed");
  }
  if (cell_ends_.size() > kMostColumns || text_.size() > kLongestRow) {
    fail("line ", line_, " is over the limit of ", kMostColumns, " columns or ", kLongestRow >> 20, " MiB");
  }
}

void RecordSplitter::pass_on_records(FunctionRef<void(const Record&)> use) {
  const std::string_view text = text_;
  size_t cell = 0;
  size_t start = 0;
  for (const RowEnd& end : row_ends_) {
    const size_t row_start = start;
    cells_.resize(end.cells - cell);
    for (std::string_view& view : cells_) {
      view = {text.data() + start, cell_ends_[cell] - start};
      start = cell_ends_[cell++];
    }
    size_t width = cells_.size();
    while (width > 0 && cells_[width - 1].empty()) --width;
    if (width > 0) use({line_, cells_, width});

    const bool ends_crlf = after_carriage_return_ && cells_.empty() && end.terminator == '\n';
    line_ += (ends_crlf ? 0 : 1) + count_line_breaks(text.substr(row_start, start - row_start));
    after_carriage_return_ = end.terminator == '\r';
  }
  if (row_ends_.empty()) return;
  row_ends_.clear();
  text_.erase(0, start);
  cell_ends_.erase(cell_ends_.begin(), cell_ends_.begin() + static_cast<ptrdiff_t>(cell));
  for (size_t& end : cell_ends_) end -= start;
}

}  // namespace plait::reading

#include "plait/frontends/data/tables/records.h"

#include <utility>

#include "plait/graph/base/error.h"

namespace plait::reading {
namespace {

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

}  // namespace

void RecordSplitter::feed(std::string_view piece, FunctionRef<void(const Record&)> use) {
  for (const char letter : piece) {
    const bool breaks_line = letter == '\n' || letter == '\r';
    const bool completes_crlf = std::exchange(last_letter_, letter) == '\r' && letter == '\n';
    if (breaks_line && !completes_crlf) ++line_;

    if (state_ == State::quoted) {
      if (letter == '"') state_ = State::after_quote;
      if (letter != '"') text_.push_back(letter);
    } else if (breaks_line) {
      if (!completes_crlf) end_record(use);
    } else if (is_separator(letter)) {
      end_cell();
    } else {
      add_to_cell(letter);
    }
  }
  check_limits();
  if (!piece.empty()) return;
  if (state_ == State::quoted) refuse_quote();
  end_record(use);
}

inline void RecordSplitter::add_to_cell(char letter) {
  if (state_ == State::before_cell) {
    if (is_blank(letter)) return;
    state_ = letter == '"' ? State::quoted : State::bare;
  } else if (state_ == State::after_quote && letter == '"') {
    text_.push_back('"');
    state_ = State::quoted;
  } else if (state_ != State::bare) {
    if (!is_blank(letter)) refuse_quote();
    state_ = is_blank(letter) ? State::after_cell : State::bare;
  }
  if (state_ == State::bare) text_.push_back(letter);
}

inline void RecordSplitter::end_cell() {
  if (state_ == State::before_cell && separator_ == kBlanks) return;
  // A bare cell starts with something that is not a blank, so this loop stays within the cell.
  while (state_ == State::bare && is_blank(text_.back())) text_.pop_back();
  cell_ends_.push_back(text_.size());
  state_ = State::before_cell;
}

void RecordSplitter::end_record(FunctionRef<void(const Record&)> use) {
  const bool blank_line = state_ == State::before_cell && cell_ends_.empty();
  end_cell();
  check_limits();
  cells_.resize(cell_ends_.size());
  size_t start = 0;
  for (size_t cell = 0; cell < cells_.size(); start = cell_ends_[cell++]) {
    cells_[cell] = {text_.data() + start, cell_ends_[cell] - start};
  }
  size_t width = cells_.size();
  while (width > 0 && cells_[width - 1].empty()) --width;
  use({record_line_, cells_, width, blank_line});
  text_.clear();
  cell_ends_.clear();
  record_line_ = line_;
}

void RecordSplitter::refuse_quote() const {
  if (quotes_ == Quotes::lenient) return;
  fail("line ", record_line_, ", column ", cell_ends_.size() + 1, ": a quotation mark is misplaced or never closed");
}

void RecordSplitter::check_limits() const {
  constexpr size_t kMaxCellBytes = 1 << 20;
  constexpr size_t kMaxRowBytes = 32 << 20;
  if (text_.size() - cell_start() > kMaxCellBytes) {
    fail("line ", record_line_, ": a cell is longer than ", kMaxCellBytes >> 20,
         " MiB, or a quotation mark is never closed");
  }
  if (cell_ends_.size() > kMaxColumns || text_.size() > kMaxRowBytes) {
    fail("line ", record_line_, " is over the limit of ", kMaxColumns, " columns or ", kMaxRowBytes >> 20, " MiB");
  }
}

}  // namespace plait::reading

#include "plait/frontends/data/tables/table_layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>
#include <unordered_set>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/records.h"

namespace plait::reading {
namespace {

enum class CellKind : uint8_t { empty, number, missing, word };

CellKind kind_of_cell(std::string_view cell) {
  if (cell.empty()) return CellKind::empty;
  if (parse_any_number(cell)) return CellKind::number;
  return means_missing(cell) ? CellKind::missing : CellKind::word;
}

/// One of the first rows, without the empty cells at its end.
struct SampleRow {
  int64_t line = 0;
  std::vector<std::string> cells;
  std::vector<CellKind> kinds;
  bool ends_with_separator = false;

  int64_t count(CellKind kind) const { return std::ranges::count(kinds, kind); }
  bool is_comment() const { return cells[0].starts_with('#') && kinds[0] == CellKind::word; }
};

using SampleRows = std::vector<SampleRow>;

SampleRows first_rows(std::string_view sample, bool whole, char separator) {
  constexpr size_t kEnoughRows = 200;
  constexpr size_t kEnoughCells = 50'000;
  constexpr size_t kMinRows = 4;
  constexpr size_t kPiece = 1 << 14;
  SampleRows rows;
  size_t cells = 0;
  const auto keep = [&](const Record& record) {
    if (record.width == 0) return;
    SampleRow row{.line = record.line, .ends_with_separator = record.cells.size() > record.width};
    for (const std::string_view cell : record.cells.first(record.width)) {
      row.cells.emplace_back(cell);
      row.kinds.push_back(kind_of_cell(cell));
    }
    cells += record.width;
    rows.push_back(std::move(row));
  };
  RecordSplitter splitter(separator, RecordSplitter::Quotes::lenient);
  for (size_t at = 0; at < sample.size(); at += kPiece) {
    if (rows.size() >= kEnoughRows || (cells >= kEnoughCells && rows.size() >= kMinRows)) return rows;
    splitter.feed(sample.substr(at, kPiece), keep);
  }
  if (whole) splitter.feed({}, keep);
  return rows;
}

/// The commonest width of the rows that hold a number, or else of all rows. A tie goes to the greater width.
size_t usual_width(const SampleRows& rows) {
  const auto has_number = [](const SampleRow& row) { return row.count(CellKind::number) > 0; };
  const bool any_numbers = std::ranges::any_of(rows, has_number);
  std::map<size_t, int64_t> counts;
  for (const SampleRow& row : rows) {
    if (!any_numbers || has_number(row)) ++counts[row.cells.size()];
  }
  std::pair<int64_t, size_t> commonest;
  for (const auto& [width, count] : counts) commonest = std::max(commonest, {count, width});
  return commonest.second;
}

/// The share of the cells that are numbers, or -1 if the rows were not split at all.
double share_of_numbers(const SampleRows& rows) {
  const auto split = std::ranges::count_if(rows, [](const SampleRow& row) { return row.cells.size() > 1; });
  if (usual_width(rows) < 2 && 2 * split <= std::ssize(rows)) return -1;
  int64_t numbers = 0;
  int64_t words = 0;
  for (const SampleRow& row : rows) {
    numbers += row.count(CellKind::number);
    words += row.count(CellKind::word);
  }
  return static_cast<double>(numbers) / static_cast<double>(std::max<int64_t>(numbers + words, 1));
}

/// The separator that makes the most cells numbers. A tie goes to the first, since "1,5;2,5" has decimal commas.
char find_separator(std::string_view sample, bool whole) {
  char best = ',';
  double best_share = -1;
  std::optional<Error> refusal;
  for (const char separator : {'\t', ';', ',', kBlanks}) {
    try {
      const double share = share_of_numbers(first_rows(sample, whole, separator));
      // Words hold blanks too, so blanks count only if they bring out numbers.
      if (share <= best_share || (separator == kBlanks && share == 0)) continue;
      best = separator;
      best_share = share;
    } catch (const Error& error) {
      // Split at the wrong places, a wide row is one cell that is too long.
      if (!refusal || separator == ',') refusal = error;
    }
  }
  if (refusal && best_share < 0) throw Error(*refusal);
  return best;
}

/// Whether the row's numbers count up by one, as the names that pandas gives to columns do, or years.
bool counts_up(const SampleRow& row) {
  std::optional<double> last;
  for (const std::string& cell : row.cells) {
    const std::optional<double> number = parse_number(cell);
    if (!number) continue;
    if (*number != std::floor(*number) || (last && *number != *last + 1)) return false;
    last = number;
  }
  return row.count(CellKind::number) >= 2;
}

/// Whether a row names the columns of a table of which `typical` is a row.
bool looks_like_header(const SampleRow& row, const SampleRow& typical) {
  constexpr size_t kTooManyForChance = 8;
  bool name_above_number = false;
  for (size_t column = 0; column < std::min(row.kinds.size(), typical.kinds.size()); ++column) {
    const bool name = row.kinds[column] == CellKind::word || (column == 0 && row.cells[0].empty());
    name_above_number |= name && typical.kinds[column] == CellKind::number;
  }
  if (std::ranges::any_of(row.cells, is_label_name) && std::ranges::none_of(typical.cells, is_label_name)) return true;
  if (row.count(CellKind::number) == 0) return name_above_number || (&row == &typical && row.cells.size() > 1);
  if (!counts_up(row) || &row == &typical || counts_up(typical)) return false;
  const bool fractions_below = std::ranges::any_of(
      typical.cells, [](const std::string& cell) { return cell.find('.') != std::string::npos && parse_number(cell); });
  const bool from_zero = row.cells[0] == "0" && row.cells.size() >= 3;
  const bool named = name_above_number && row.cells.size() > 3;
  return named ||
         (from_zero && row.count(CellKind::word) == 0 && (fractions_below || row.cells.size() >= kTooManyForChance));
}

size_t distinct_names(const SampleRow& row) {
  std::unordered_set<std::string_view> names(row.cells.begin(), row.cells.end());
  names.erase("");
  return names.size();
}

/// Tells the titles and the header from the data, among a table's first rows.
class Preamble {
 public:
  Preamble(SampleRows rows, char separator)
      : rows_(std::move(rows)), separator_(separator), width_(usual_width(rows_)) {
    int64_t most_numbers = 0;
    for (const SampleRow& row : rows_) {
      if (row.cells.size() != width_ || row.count(CellKind::number) < most_numbers) continue;
      // The first such row may be a header of numbers, so any later one replaces it.
      if (typical_ != nullptr) most_numbers = row.count(CellKind::number);
      typical_ = &row;
    }
  }

  TableLayout layout(std::optional<bool> header_wanted) {
    const SampleRow* header = nullptr;
    if (header_wanted.value_or(true)) header = header_wanted ? first_full_row() : evident_header();
    const SampleRow* short_header = header_wanted.value_or(true) ? header_without_row_names() : nullptr;
    if (short_header != nullptr) header = short_header;
    const SampleRow* first_data = header != nullptr ? header + 1 : first_data_row();
    if (first_data == rows_.data() + rows_.size()) fail("the table has no rows of numbers");

    TableLayout layout{separator_, first_data->line};
    if (first_data != rows_.data()) layout.preamble_end = first_data[-1].line;
    if (header != nullptr) layout.names = names_in(*header);
    // A first column without a name is left out, like the index that pandas writes.
    if (short_header != nullptr) layout.names.insert(layout.names.begin(), "");
    layout.starts_with_word.resize(header != nullptr ? layout.names.size() : width_);
    for (size_t column = 0; column < std::min(layout.starts_with_word.size(), first_data->kinds.size()); ++column) {
      layout.starts_with_word[column] = first_data->kinds[column] != CellKind::number;
    }
    const std::map<char, const char*> separators{
        {'\t', "tabs"}, {';', "semicolons"}, {',', "commas"}, {kBlanks, "blanks"}};
    layout.notes.push_back(text("The table is separated by ", separators.at(separator_), ", with ",
                                header != nullptr ? text("a header in line ", header->line) : "no header", "."));
    if (const int64_t titles = (header != nullptr ? header : first_data) - rows_.data(); titles > 0) {
      layout.notes.push_back(text("Skipped ", counted(titles, "line"), " above the table, starting with ",
                                  in_quotes(rows_[0].cells[0]), "."));
    }
    return layout;
  }

 private:
  /// NumPy's savetxt puts "# " before the names.
  std::vector<std::string> names_in(const SampleRow& row) const {
    std::vector<std::string> names = row.cells;
    if (separator_ == kBlanks && names[0] == "#" && names.size() == width_ + 1) names.erase(names.begin());
    if (names[0].starts_with("# ")) names[0].erase(0, 2);
    return names;
  }

  /// Between blanks, a line with more words than there are columns is a title.
  bool is_full(const SampleRow& row) const {
    return separator_ == kBlanks ? names_in(row).size() == width_ : row.cells.size() >= width_;
  }

  /// R's write.table starts each row with its name or number, and gives that column no place in the header.
  const SampleRow* header_without_row_names() const {
    const SampleRow* first = first_full_row();
    if (first == rows_.data() || looks_like_header(*first, *typical_)) return nullptr;
    const SampleRow& header = first[-1];
    const bool all_names = header.count(CellKind::word) == std::ssize(header.cells) && !header.is_comment();
    if (!all_names || header.cells.size() + 1 != width_ || header.ends_with_separator) return nullptr;
    if (header.line + 1 != first->line) return nullptr;
    // A title may have that many words by chance, so the first column must really look like row names.
    std::unordered_set<std::string_view> row_names;
    bool numbered = true;
    for (const SampleRow& row : std::span(first, rows_.data() + rows_.size())) {
      const bool digits = row.cells[0].find_first_not_of("0123456789") == std::string::npos;
      if ((!digits && row.kinds[0] != CellKind::word) || !row_names.insert(row.cells[0]).second) return nullptr;
      numbered = numbered && row.cells[0] == std::to_string(row_names.size());
    }
    return numbered || header.cells.size() > 1 ? &header : nullptr;
  }

  const SampleRow* first_full_row() const {
    return &*std::ranges::find_if(rows_, [&](const SampleRow& row) { return is_full(row) || &row == typical_; });
  }

  /// The best of the rows above the data that could be a header. A tie on adjacent lines goes to the first, so
  /// that the second is reported as bad data and not silently dropped.
  const SampleRow* evident_header() const {
    const SampleRow* best = nullptr;
    for (const SampleRow& row : rows_) {
      if (!is_full(row)) continue;
      if (!looks_like_header(row, *typical_)) {
        if (row.is_comment()) continue;
        break;
      }
      const bool adjacent = best != nullptr && !best->is_comment() && row.line - best->line == &row - best;
      if (!adjacent || distinct_names(row) > distinct_names(*best)) best = &row;
      if (row.count(CellKind::number) > 0) break;
    }
    return best;
  }

  const SampleRow* first_data_row() const {
    return &*std::ranges::find_if(rows_, [&](const SampleRow& row) {
      const bool has_numbers =
          separator_ == kBlanks ? row.kinds[0] == CellKind::number : row.count(CellKind::number) > 0;
      return &row == typical_ || (!row.is_comment() && (has_numbers || is_full(row)));
    });
  }

  SampleRows rows_;
  char separator_;
  size_t width_;
  const SampleRow* typical_ = nullptr;  ///< The last of the rows of the usual width with the most numbers.
};

}  // namespace

TableLayout find_table_layout(std::string_view sample, bool whole, std::optional<bool> header) {
  const char separator = find_separator(sample, whole);
  SampleRows rows = first_rows(sample, whole, separator);
  if (rows.empty()) fail("the table has no rows");
  return Preamble(std::move(rows), separator).layout(header);
}

bool is_label_name(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames = {"label", "labels", "class", "target"};
  return name.size() >= 5 && std::ranges::find(kNames, folded(name)) != kNames.end();
}

}  // namespace plait::reading

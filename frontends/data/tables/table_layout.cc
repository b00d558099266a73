#include "plait/frontends/data/tables/table_layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>
#include <unordered_set>
#include <utility>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/cells.h"
#include "plait/frontends/data/tables/column.h"
#include "plait/frontends/data/tables/records.h"

namespace plait::reading {
namespace {

enum class CellKind : uint8_t { empty, number, date, missing, word };

CellKind kind_of_cell(std::string_view cell) {
  if (cell.empty()) return CellKind::empty;
  const Trait type = read_cell(unpadded(cell), '.', false).type;
  if (type == Trait::number) return CellKind::number;
  if (type == Trait::date || type == Trait::time) return CellKind::date;
  return type == Trait::gap || type == Trait::gap_among_numbers ? CellKind::missing : CellKind::word;
}

/// One of the first rows, without the empty cells at its end.
struct SampleRow {
  int64_t line = 0;
  std::vector<std::string> cells;
  std::vector<CellKind> kinds;
  size_t all_cells = 0;  ///< This counts the empty ones at the end too.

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
    SampleRow row{.line = record.line, .all_cells = record.cells.size()};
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

/// The commonest number of cells, empty ones included, and how many rows have it.
std::pair<size_t, int64_t> usual_cell_count(const SampleRows& rows) {
  std::map<size_t, int64_t> counts;
  for (const SampleRow& row : rows) ++counts[row.all_cells];
  std::pair<int64_t, size_t> commonest;
  for (const auto& [cells, count] : counts) commonest = std::max(commonest, {count, cells});
  return {commonest.second, commonest.first};
}

/// The share of the cells that are numbers or dates, or -1 if the rows were not split at all.
double share_of_numbers(const SampleRows& rows) {
  const auto split = std::ranges::count_if(rows, [](const SampleRow& row) { return row.all_cells > 1; });
  if (usual_width(rows) < 2 && 2 * split <= std::ssize(rows)) return -1;
  int64_t numbers = 0;
  int64_t words = 0;
  for (const SampleRow& row : rows) {
    numbers += row.count(CellKind::number) + row.count(CellKind::date);
    words += row.count(CellKind::word);
  }
  return static_cast<double>(numbers) / static_cast<double>(std::max<int64_t>(numbers + words, 1));
}

/// The separator that makes the most cells numbers, unless another splits the rows far more evenly. Words and numbers
/// often hold commas, as in "a;1,5", so a rarer separator that splits as evenly wins over them.
char find_separator(std::string_view sample, bool whole) {
  constexpr double kNearlyAsEven = 0.9;
  char best = ',';
  double best_share = -1;
  double best_evenness = 0;
  std::optional<Error> refusal;
  for (const char separator : {'\t', ';', '|', ',', kBlanks}) {
    try {
      const SampleRows rows = first_rows(sample, whole, separator);
      const double share = share_of_numbers(rows);
      const auto [cells, alike] = usual_cell_count(rows);
      const double evenness = cells > 1 ? static_cast<double>(alike) / static_cast<double>(rows.size()) : 0;
      // Words hold blanks too, so blanks count only if they bring out numbers.
      if (share < 0 || (separator == kBlanks && share <= std::max(best_share, 0.0))) continue;
      const bool better = separator == kBlanks ? evenness >= kNearlyAsEven * best_evenness
                                               : evenness > best_evenness &&
                                                     (share >= best_share || kNearlyAsEven * evenness > best_evenness);
      if (best_share >= 0 && !better) continue;
      best_evenness = evenness;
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
    const CellKind below = typical.kinds[column];
    name_above_number |= below == CellKind::number ? name || row.kinds[column] == CellKind::date
                                                   : below == CellKind::date && row.kinds[column] == CellKind::word;
  }
  if (std::ranges::any_of(row.cells, is_label_name) && std::ranges::none_of(typical.cells, is_label_name)) return true;
  if (row.count(CellKind::number) == 0) return name_above_number;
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
  Preamble(SampleRows rows, char separator, const HeaderHints& hints)
      : rows_(std::move(rows)), hints_(hints), separator_(separator), width_(usual_width(rows_)) {
    for (const std::string& name : hints.names) {
      if (!parse_number(name)) known_names_.insert(folded(name));
    }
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
    if (first_data == rows_.data() + rows_.size()) fail("the table has no rows of data");

    TableLayout layout{separator_, first_data->line};
    if (first_data != rows_.data()) layout.preamble_end = first_data[-1].line;
    if (header != nullptr) layout.names = names_in(*header);
    // A first column without a name is left out, like the index that pandas writes.
    if (short_header != nullptr) layout.names.insert(layout.names.begin(), "");
    // Without a header, the last columns may be empty in most rows.
    const size_t usual_cells = usual_cell_count(rows_).first;
    const bool all_have_them = std::all_of(first_data, &std::as_const(rows_).back() + 1,
                                           [&](const SampleRow& row) { return row.all_cells >= usual_cells; });
    layout.width = header != nullptr ? layout.names.size() : std::max(width_, all_have_them ? usual_cells : 0);
    const std::map<char, const char*> separators{
        {'\t', "tabs"}, {';', "semicolons"}, {',', "commas"}, {'|', "bars"}, {kBlanks, "blanks"}};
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

  bool is_header(const SampleRow& row) const {
    return has_known_names(row) || looks_like_header(row, *typical_) || (&row == first_full_row() && names_words(row));
  }

  bool has_known_names(const SampleRow& row) const {
    if (known_names_.empty() || &row != first_full_row()) return false;
    size_t known = 0;
    for (const std::string& cell : row.cells) known += known_names_.count(folded(unpadded(cell)));
    return known >= std::min<size_t>({known_names_.size(), row.cells.size(), 2});
  }

  /// Above columns of words, a header is known by names that never come again, though the words below do.
  bool names_words(const SampleRow& row) const {
    if (row.count(CellKind::number) + row.count(CellKind::date) > 0 || row.cells.size() < 2) return false;
    const std::span below(&row + 1, rows_.data() + rows_.size());
    if (below.empty()) return !hints_.has_words;
    bool repeats = false;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      std::unordered_set<std::string> words;
      for (const SampleRow& other : below)
        words.insert(column < other.cells.size() ? category_key(other.cells[column]) : "");
      if (words.contains(category_key(row.cells[column]))) return false;
      repeats |= 2 * words.size() <= below.size();
    }
    return repeats && distinct_names(row) + 1 >= row.cells.size();
  }

  /// Between blanks, a line with more words than there are columns is a title.
  bool is_full(const SampleRow& row) const {
    return separator_ == kBlanks ? names_in(row).size() == width_ : row.cells.size() >= width_;
  }

  /// R's write.table starts each row with its name or number, and gives that column no place in the header.
  const SampleRow* header_without_row_names() const {
    const SampleRow* first = first_full_row();
    if (first == rows_.data() || is_header(*first)) return nullptr;
    const SampleRow& header = first[-1];
    const bool all_names = header.count(CellKind::word) == std::ssize(header.cells) && !header.is_comment();
    if (!all_names || header.cells.size() + 1 != width_ || header.all_cells > header.cells.size()) return nullptr;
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
      if (!is_header(row)) {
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
  const HeaderHints& hints_;
  std::unordered_set<std::string> known_names_;
  char separator_;
  size_t width_;
  const SampleRow* typical_ = nullptr;  ///< The last of the rows of the usual width with the most numbers.
};

}  // namespace

TableLayout find_table_layout(std::string_view sample, bool whole, std::optional<bool> header,
                              const HeaderHints& hints) {
  const char separator = find_separator(sample, whole);
  SampleRows rows = first_rows(sample, whole, separator);
  if (rows.empty()) fail("the table has no rows");
  return Preamble(std::move(rows), separator, hints).layout(header);
}

bool is_label_name(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames = {"label", "labels", "class", "target"};
  return name.size() >= 5 && std::ranges::find(kNames, folded(name)) != kNames.end();
}

}  // namespace plait::reading

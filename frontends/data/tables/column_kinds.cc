// Deciding what each column of training data holds, and saying so.

#include <algorithm>
#include <initializer_list>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/column_plan.h"

namespace plait::reading {
namespace {

/// With fewer rows than this, numbers may count up by chance.
constexpr int64_t kMinTellingRows = 20;
/// With fewer different values than this, a column's words may all differ by chance.
constexpr int64_t kManyWords = 10;

using NameWords = std::initializer_list<std::string_view>;

bool ends_with_word(const std::string& name, NameWords wanted) {
  const std::vector<std::string> words = words_of(name);
  return !words.empty() && std::ranges::count(wanted, words.back()) > 0;
}

bool named_as_codes(const std::string& name) {
  return ends_with_word(name, {"id", "zip", "zipcode", "postcode", "userid", "itemid", "customerid", "uuid"}) ||
         words_of(name) == std::vector<std::string>{"zip", "code"} ||
         words_of(name) == std::vector<std::string>{"postal", "code"};
}

/// Such a name may also be that of an amount, as in "room number", so it counts only if all values differ.
bool named_as_serial(const std::string& name) {
  return ends_with_word(name, {"no", "nr", "num", "number", "index", "idx", "key", "code", "row", "rownames", "serial",
                               "account", "phone", "ssn", "identifier"});
}

/// A count of days or years runs up as a row number does, but measures something.
bool named_as_measure(const std::string& name) {
  constexpr std::array<std::string_view, 17> kWords = {"year", "years", "month", "week",      "day",     "days",
                                                       "hour", "time",  "t",     "timestamp", "seconds", "minute",
                                                       "age",  "x",     "step",  "epoch",     "date"};
  const std::vector<std::string> words = words_of(name);
  return std::ranges::find_first_of(words, kWords) != words.end();
}

bool mostly_different(const Column& column) {
  return column.distinct() >= kManyWords && 2 * column.distinct() > column.compared();
}

/// Whether a column with both numbers and words is one of codes. Otherwise its words are mistakes.
bool mixes_codes(const Column& column) {
  constexpr int64_t kMinWordCells = 5;
  const int64_t words = column.others();
  const int64_t filled = column.filled();
  const int64_t different_words = column.distinct() - (column.counts_all ? column.distinct_numbers() : 0);
  if (column.distinct_numbers() > Column::kFewNumbers) {
    return different_words >= kManyWords && (2 * words > filled || (column.whole() && 10 * words >= filled));
  }
  if (column.count(Trait::open_range) == words && column.whole()) return true;
  if (!column.whole() && different_words < column.distinct_numbers()) return false;
  return 2 * words > filled || (4 * words >= filled && words >= kMinWordCells && different_words > 1);
}

/// Whether the `fitting` cells set the column's kind, so that the few others are mistakes.
bool prevails(const Column& column, int64_t fitting) {
  constexpr int64_t kFewMistakes = 3;
  const int64_t rest = column.filled() - fitting;
  return fitting > 0 && fitting >= rest && (rest <= kFewMistakes || 4 * rest < column.filled());
}

}  // namespace

bool named_like_codes(const std::string& name) { return named_as_codes(name) || named_as_serial(name); }

bool is_row_identifier(const Table& table, size_t position) {
  const std::string name = folded(table.columns[position].name);
  return table.has_header() && (name == "id" || name == "unnamed: 0" || (position == 0 && name.empty()));
}

ColumnPlan infer_column(const Table& table, size_t position) {
  constexpr double kMinBlanksInText = 3;
  constexpr int64_t kMaxStockPhrases = 100;
  const Column& column = table.columns[position];
  const auto as = [&](ColumnKind kind) { return ColumnPlan{position, {.kind = kind}}; };
  const auto unused = [&](const char* reason) { return ColumnPlan{position, {.kind = ColumnKind::unused}, reason}; };
  const auto as_words = [&] {
    const bool sentences = column.blanks_per_word_cell() >= kMinBlanksInText;
    const bool varied_text =
        sentences && column.distinct() > kMaxStockPhrases && 5 * column.distinct() > column.compared();
    if (varied_text || mostly_different(column)) return unused(sentences ? "free text" : "names or identifiers");
    return column.distinct() > static_cast<int64_t>(kMaxCategories) ? unused("too many categories")
                                                                    : as(ColumnKind::category);
  };
  const int64_t numbers = column.count(Trait::number);
  if (is_row_identifier(table, position)) return unused("identifiers");
  if (column.filled() == 0) return unused("empty");
  if (column.holds_truth_values()) return as(ColumnKind::truth);
  if (named_as_codes(column.name) && column.whole())
    return mostly_different(column) ? unused("identifiers") : as_words();
  const int64_t compact_dates = column.count(Trait::compact_date) == numbers ? numbers : 0;
  if (prevails(column, column.count(Trait::date) + compact_dates)) return as(ColumnKind::date);
  if (prevails(column, column.count(Trait::time))) return as(ColumnKind::time);
  if (numbers == 0) return as_words();

  const bool enough_rows = column.filled() >= kMinTellingRows;
  // A few records that were entered twice do not make a serial number an amount.
  if (named_as_serial(column.name) && column.whole() && enough_rows &&
      10 * column.distinct() >= 9 * column.compared()) {
    return unused("identifiers");
  }
  if (column.others() > 0) return mixes_codes(column) ? as_words() : as(ColumnKind::number);
  if (column.count(Trait::leading_zero) > 0 && column.whole() && column.range().least >= 0) return as_words();
  const bool row_numbers =
      enough_rows && numbers == table.rows && column.counts_rows() && !named_as_measure(column.name);
  return row_numbers ? unused("row numbers") : as(ColumnKind::number);
}

TableColumn stated_column(const std::string& word) {
  if (word == "day-first") return {.kind = ColumnKind::date, .notation = Notation::day_first};
  if (word == "month-first") return {.kind = ColumnKind::date, .notation = Notation::month_first};
  if (word == "ignore") return {.kind = ColumnKind::unused};
  for (const ColumnKind kind : {ColumnKind::number, ColumnKind::truth, ColumnKind::category, ColumnKind::date,
                                ColumnKind::time, ColumnKind::unused}) {
    if (word == to_string(kind)) return {.kind = kind};
  }
  fail(Setting{"columns"}, " has no kind ", in_quotes(word),
       "; the kinds are number, truth, category, date, day-first, month-first, time and ignore");
}

std::vector<std::string> summarize_columns(const Table& table, const std::vector<ColumnPlan>& plans) {
  constexpr std::array<const char*, 7> kHeadings = {"Numbers", "Truth values", "Categories", "Dates", "Times",
                                                    "",        "Left out"};
  constexpr int64_t kMaxPlainColumns = 50;
  std::array<std::string, kHeadings.size()> lists;
  std::array<int64_t, kHeadings.size()> plain_counts{};
  for (const ColumnPlan& plan : plans) {
    const TableColumn& column = plan.column;
    const Column& cells = table.columns[plan.position];
    std::string remarks = plan.reason;
    const auto remark = [&](const std::string& words) { remarks += (remarks.empty() ? "" : ", ") + words; };
    const bool words = column.kind == ColumnKind::category;
    if (words) remark(counted(std::ssize(column.categories), "value"));
    if (column.notation == Notation::day_first) remark("day first");
    if (column.notation == Notation::month_first) remark("month first");
    const int64_t gaps = cells.count(Trait::gap) + (words ? 0 : cells.count(Trait::gap_among_numbers));
    const bool keeps_na = words && std::ranges::binary_search(column.categories, "na");
    if (gaps > 0 && column.width() > 0) remark(keeps_na ? "NA among them" : counted(gaps, "gap"));
    if (gaps == 0 && column.width() > 0 && cells.distinct() + cells.distinct_numbers() == 1)
      remark("constant, so unused");
    const auto kind = static_cast<size_t>(column.kind);
    if (remarks.empty() && ++plain_counts[kind] > kMaxPlainColumns) continue;
    lists[kind] += text(lists[kind].empty() ? "" : ", ",
                        cells.name.empty() ? text("column ", plan.position + 1) : in_quotes(cells.name),
                        remarks.empty() ? "" : " (" + remarks + ")");
  }
  std::vector<std::string> lines;
  for (size_t kind = 0; kind < lists.size(); ++kind) {
    if (lists[kind].empty() || kind == static_cast<size_t>(ColumnKind::label)) continue;
    const int64_t more = plain_counts[kind] - kMaxPlainColumns;
    lines.push_back(text(kHeadings[kind], ": ", lists[kind], more > 0 ? text(" and ", more, " more.") : "."));
  }
  lines.push_back(
      text(Setting{"columns", "NAME=KIND"}, " reads a column as a number, category or date, or ignores it."));
  return lines;
}

}  // namespace plait::reading

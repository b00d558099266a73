#include "plait/frontends/data/tables/decimal_marks.h"

#include <algorithm>

#include "plait/frontends/data/io/text.h"

namespace plait::reading {
namespace {

/// Whether `digits` is a whole number with `mark` before each group of three, as in -1,234,567.
bool is_grouped(std::string_view digits, char mark) {
  if (digits.starts_with('-') || digits.starts_with('+')) digits.remove_prefix(1);
  if (digits.size() < 5 || digits.size() % 4 == 0 || digits[0] == '0') return false;
  for (size_t at = 0; at < digits.size(); ++at) {
    const bool mark_is_due = (digits.size() - at) % 4 == 0;
    if (mark_is_due ? digits[at] != mark : digits[at] < '0' || digits[at] > '9') return false;
  }
  return true;
}

std::optional<double> parse_with_thousands(std::string_view cell, char decimal_mark) {
  if (const std::optional<double> number = parse_number(cell, decimal_mark)) return number;
  const char thousands_mark = decimal_mark == ',' ? '.' : ',';
  const std::string_view whole = cell.substr(0, cell.find(decimal_mark));
  if (!is_grouped(whole, thousands_mark)) return std::nullopt;
  std::string plain(whole);
  std::erase(plain, thousands_mark);
  return parse_number(plain.append(cell.substr(whole.size())), decimal_mark);
}

}  // namespace

std::string decimal_mark_advice() {
  return text("give ", Setting{"decimal_comma", "false"}, " or ", Setting{"decimal_comma", "true"});
}

void DecimalMarks::Evidence::see(std::string_view cell, char mark, int64_t line, size_t column) {
  if (certain || std::ranges::find(cell, mark) == cell.end()) return;
  if (!first) first = Cell{line, column, std::string(cell)};
  certain = !is_grouped(cell, mark);
}

std::optional<double> DecimalMarks::parse(std::string_view cell, int64_t line, size_t column) {
  if (decimal_comma_) return parse_with_thousands(cell, *decimal_comma_ ? ',' : '.');
  if (const std::optional<double> number = parse_number(cell)) {
    point_.see(cell, '.', line, column);
    return number;
  }
  const std::optional<double> number = parse_number(cell, ',');
  if (number) comma_.see(cell, ',', line, column);
  return number;
}

void DecimalMarks::conclude(Table& table, char separator) const {
  const auto place = [&](const Cell& cell) {
    return text(in_quotes(cell.text), " in line ", cell.line, ", ", table.title(cell.column));
  };
  const std::string advice = "; " + decimal_mark_advice();
  if (point_.first && comma_.first) {
    fail(place(*comma_.first), " has a comma, but ", place(*point_.first), " has a point", advice);
  }
  // Semicolons go with decimal commas, and other separators with decimal points.
  const Evidence& unusual = separator == ';' ? point_ : comma_;
  if (unusual.first && !unusual.certain) fail(place(*unusual.first), " may be thousands or a fraction", advice);
  if (comma_.first) table.notes.emplace_back("Its numbers have decimal commas.");
}

}  // namespace plait::reading

#include "plait/frontends/data/tables/table_roles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/pictures/picture.h"
#include "plait/frontends/data/tables/cells.h"
#include "plait/frontends/data/tables/column_plan.h"

namespace plait::reading {
namespace {

/// Features have these names too, so they name the label only at either end of a table.
bool is_label_name_at_an_end(const Table& table, size_t column) {
  constexpr std::array<std::string_view, 4> kNames = {"digit", "outcome", "response", "species"};
  const std::string name = folded(table.columns[column].name);
  if (name != "y") return std::ranges::find(kNames, name) != kNames.end();
  // Beside x and other columns, y is a coordinate.
  return table.columns.size() == 2 ||
         std::ranges::none_of(table.columns, [](const Column& other) { return spells(other.name, "x"); });
}

}  // namespace

ColumnIndex::ColumnIndex(const Table& table) : table_(table) {
  for (size_t column = 0; table.has_header() && column < table.columns.size(); ++column) {
    by_folded_name_[folded(name_or_position(table, column))].push_back(column);
  }
}

std::optional<size_t> ColumnIndex::named(const std::string& name) const {
  const auto entry = by_folded_name_.find(folded(name));
  if (entry == by_folded_name_.end()) return std::nullopt;
  const Positions& alike = entry->second;
  if (alike.size() == 1) return alike[0];
  Positions exact;
  std::ranges::copy_if(alike, std::back_inserter(exact),
                       [&](size_t column) { return table_.columns[column].name == name; });
  if (exact.size() == 1) return exact[0];
  fail(table_.title(alike[0]), " and ", table_.title(alike[1]), " have the same name");
}

std::optional<size_t> ColumnIndex::find_one(const std::string& word) const {
  if (const std::optional<size_t> column = named(word)) return column;
  const auto width = static_cast<double>(table_.columns.size());
  double position = parse_number(word).value_or(0);
  if (word == "first") position = 1;
  if (word == "last") position = -1;
  // A separator at the end of each line adds no column.
  if (position < 0) position += static_cast<double>(table_.used_columns().back()) + 2;
  if (position < 1 || position > width || position != std::floor(position)) return std::nullopt;
  return static_cast<size_t>(position) - 1;
}

Positions ColumnIndex::find(const std::string& words) const {
  if (const std::optional<size_t> column = find_one(words)) return {*column};
  Positions columns;
  std::istringstream list(words);
  for (std::string word; std::getline(list, word, ',');) {
    const std::optional<size_t> column = find_one(word);
    if (!column) return {};
    columns.push_back(*column);
  }
  return columns;
}

Positions ColumnIndex::require(const std::string& words, const Setting& setting) const {
  Positions columns = find(words);
  if (!columns.empty()) return columns;
  std::vector<std::string> names;
  for (const Column& column : table_.columns) names.push_back(column.name);
  fail(setting, ' ', in_quotes(words), " names no column; give a position from 1 to ", names.size(),
       table_.has_header() ? ", or one of " + listed(names) : ", since there is no header");
}

std::string name_or_position(const Table& table, size_t column) {
  return table.columns[column].name.empty() ? std::to_string(column + 1) : table.columns[column].name;
}

Positions labels_by_name(const Table& table) {
  Positions named;
  Positions one_hot;
  for (size_t column = 0; table.has_header() && column < table.columns.size(); ++column) {
    const std::string_view name = table.columns[column].name;
    if (is_label_name(name)) named.push_back(column);
    const size_t stem_end = name.find_first_of("_0123456789");
    if (stem_end != std::string_view::npos && is_label_name(name.substr(0, stem_end))) one_hot.push_back(column);
  }
  if (named.size() == 1) return named;
  if (!named.empty() || !table.has_header()) return {};
  if (one_hot.size() > 1) return one_hot;
  Positions columns = table.used_columns();
  std::erase_if(columns, [&](size_t column) { return is_row_identifier(table, column); });
  if (columns.size() < 2) return {};
  for (const size_t end : {columns.back(), columns.front()}) {
    if (is_label_name_at_an_end(table, end)) return {end};
  }
  return {};
}

std::vector<std::string> names_of(const Table& table, const Positions& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const size_t column : columns) names.push_back(name_or_position(table, column));
  return names;
}

bool is_class_like(const Table& table, size_t position) {
  const Column& column = table.columns[position];
  if (column.others() > column.count(Trait::number)) {
    const ColumnKind kind = infer_column(table, position).column.kind;
    return kind == ColumnKind::category || kind == ColumnKind::truth;
  }
  const int64_t distinct = column.distinct_numbers();
  return column.whole() && distinct >= 2 && distinct <= std::min(Column::kFewNumbers, table.rows / 2);
}

bool are_unnamed_pixels(const Table& table, const Positions& columns) {
  return std::ssize(columns) >= kMinFlatPixels && square_side(std::ssize(columns)) && !table.has_header() &&
         table.holds_only_bytes(columns);
}

Positions label_by_position(const Table& table, const Positions& columns, bool needed) {
  if (columns.size() < 2 || are_unnamed_pixels(table, columns)) return {};
  const size_t first = columns.front();
  const size_t last = columns.back();
  const bool first_like_classes = is_class_like(table, first);
  const bool last_like_classes = is_class_like(table, last);
  if (are_unnamed_pixels(table, Positions(columns.begin() + 1, columns.end()))) {
    const Column& front = table.columns[first];
    const bool constant = front.others() == 0 && front.range().is_constant();
    return {constant || (last_like_classes && !first_like_classes && front.distinct_numbers() > UINT8_MAX / 2) ? last
                                                                                                               : first};
  }
  return last_like_classes || (needed && !first_like_classes) ? Positions{last} : Positions();
}

Positions label_of_plain_table(const Table& table, const Positions& columns, bool needed) {
  if (columns.size() < 2) return {};
  for (const size_t column : columns) {
    if (table.columns[column].others() > 0) return {column};
  }
  const size_t first = columns.front();
  const size_t last = columns.back();
  for (const size_t end : {last, first}) {
    const std::string& name = table.columns[end].name;
    if (spells(name, "y") || spells(name, "category")) return {end};
  }
  if (named_like_pixels(table, {first}) != named_like_pixels(table, {last}))
    return {named_like_pixels(table, {first}) ? last : first};
  const bool first_only = is_class_like(table, first) && !is_class_like(table, last);
  if (!table.has_header()) return first_only ? Positions{first} : label_by_position(table, columns, needed);
  return needed || (is_class_like(table, last) && !is_class_like(table, first)) ? Positions{last} : Positions();
}

std::string label_candidates(const Table& table) {
  constexpr size_t kMaxCandidates = 50;
  if (!table.has_header()) return text("as first, last, or a position from 1 to ", table.columns.size());
  Positions columns = table.used_columns();
  std::erase_if(columns, [&](size_t column) { return infer_column(table, column).column.kind == ColumnKind::unused; });
  if (columns.empty()) columns = table.used_columns();
  std::rotate(columns.begin(), columns.end() - 1, columns.end());
  return "among " + listed(names_of(table, columns), kMaxCandidates);
}

bool named_like_pixels(const Table& table, const Positions& columns) {
  return std::ranges::all_of(columns, [&](size_t column) {
    const std::string name = folded(table.columns[column].name);
    const size_t x = name.find('x');
    return name.starts_with("pix") ||
           (x != std::string::npos && parse_number(name.substr(0, x)) && parse_number(name.substr(x + 1)));
  });
}

}  // namespace plait::reading

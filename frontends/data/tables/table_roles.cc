#include "plait/frontends/data/tables/table_roles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/table_layout.h"

namespace plait::reading {
namespace {

bool is_likely_label_name(const std::string& name) {
  constexpr std::array<std::string_view, 6> kNames = {"y", "category", "digit", "outcome", "response", "species"};
  return std::ranges::find(kNames, folded(name)) != kNames.end();
}

}  // namespace

ColumnIndex::ColumnIndex(const Table& table) : table_(table) {
  for (size_t column = 0; table.has_header && column < table.columns.size(); ++column) {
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
  if (position < 0) position += width + 1;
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
       table_.has_header ? ", or one of " + listed(names) : ", since there is no header");
}

std::string name_or_position(const Table& table, size_t column) {
  return table.columns[column].name.empty() ? std::to_string(column + 1) : table.columns[column].name;
}

Positions labels_by_name(const Table& table) {
  Positions named;
  Positions one_hot;
  for (size_t column = 0; table.has_header && column < table.columns.size(); ++column) {
    const std::string_view name = table.columns[column].name;
    if (is_label_name(name)) named.push_back(column);
    const size_t stem_end = name.find_first_of("_0123456789");
    if (stem_end != std::string_view::npos && is_label_name(name.substr(0, stem_end))) one_hot.push_back(column);
  }
  if (named.size() == 1) return named;
  return named.empty() && one_hot.size() > 1 ? one_hot : Positions();
}

Positions only_word_column(const Table& table, const Positions& candidates) {
  Positions wordy;
  std::ranges::copy_if(candidates, std::back_inserter(wordy), [&](size_t position) {
    return table.columns[position].words > table.columns[position].numbers;
  });
  if (wordy.size() > 1)
    std::erase_if(wordy, [&](size_t column) { return !is_likely_label_name(table.columns[column].name); });
  if (wordy.size() != 1) return {};
  // Words that are all different name the rows, not classes.
  constexpr int64_t kTooManyForChance = 20;
  const Spellings* spellings = table.columns[wordy[0]].spellings.get();
  if (spellings == nullptr || spellings->too_many()) return {};
  return std::ssize(spellings->distinct()) == table.rows && table.rows >= kTooManyForChance ? Positions() : wordy;
}

bool is_class_like(const Table& table, size_t position) {
  constexpr int64_t kMaxLikelyClasses = 100;
  const Column& column = table.columns[position];
  if (!column.spellings || column.first_flaw) return false;
  const auto& distinct = column.spellings->distinct();
  if (distinct.size() < 2 || std::ssize(distinct) > std::min(kMaxLikelyClasses, table.rows / 2)) return false;
  for (const Spellings::Spelling& spelling : distinct) {
    const double number = parse_any_number(spelling.text).value_or(0.5);
    if (number != std::floor(number)) return false;
  }
  std::vector<int64_t> counts(distinct.size());
  for (const int32_t spelling : column.spellings->rows()) ++counts[spelling];
  return std::ranges::max(counts) * 10 < table.rows * 9;
}

Positions labels_by_content(const Table& table, const Positions& candidates) {
  if (candidates.size() < 2) return {};
  if (Positions wordy = only_word_column(table, candidates); !wordy.empty()) return wordy;
  const size_t first = candidates.front();
  const size_t last = candidates.back();
  if (is_likely_label_name(table.columns[last].name)) return {last};
  if (is_likely_label_name(table.columns[first].name)) return {first};
  if (named_like_pixels(table, {first}) != named_like_pixels(table, {last})) {
    return {named_like_pixels(table, {first}) ? last : first};
  }
  if (named_like_pixels(table, {first}) || is_class_like(table, first) == is_class_like(table, last)) return {};
  if (is_class_like(table, last)) return {last};
  return table.has_header ? Positions() : Positions{first};
}

bool is_row_identifier(const Table& table, size_t column) {
  const std::string name = folded(table.columns[column].name);
  return table.has_header && (name == "id" || name == "unnamed: 0" || (column == 0 && name.empty()));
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

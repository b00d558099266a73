#include "plait/frontends/data/tables/label_reader.h"

#include <algorithm>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/tables/cells.h"
#include "plait/frontends/data/tables/table_roles.h"

namespace plait::reading {
namespace {

std::optional<bool> truth_of_label(std::string_view cell) {
  const std::optional<double> number = parse_any_number(cell);
  if (number == 0.0 || number == 1.0) return number == 1.0;
  return parse_truth(cell);
}

bool are_truth_values(const std::vector<std::string>& classes) {
  return classes.size() == 2 && truth_of_label(classes[0]) && truth_of_label(classes[1]) &&
         truth_of_label(classes[0]) != truth_of_label(classes[1]);
}

}  // namespace

LabelReader::LabelReader(Table& table, const Positions& columns, const DataOptions& options, const Schema& schema,
                         Gaps gaps)
    : table_(table), columns_(columns), schema_(schema) {
  const Column& column = table.columns[columns[0]];
  const bool single = columns.size() == 1;
  // A model that may get a new last layer does not settle what the labels are.
  const bool open = schema.takes_other_labels && !(column.holds_truth_values() && are_truth_values(schema.classes));
  const bool has_word_class =
      !open && std::ranges::any_of(schema.classes, [](const auto& name) { return !parse_any_number(name); });
  const bool regression =
      (schema.regression && !open) || (options.task == LearningTask::regression && (open || schema.classes.empty()));
  const bool surely_classes = has_word_class || options.task == LearningTask::classification;
  const bool truth = column.holds_truth_values() && column.count(Trait::gap_among_numbers) == 0 &&
                     (open || schema.classes.empty() || are_truth_values(schema.classes));
  const bool words = single && !regression &&
                     (has_word_class || (column.others() > 0 &&
                                         (surely_classes || truth || column.others() >= column.count(Trait::number))));

  labels_.place = table.file.string() + (single ? ", " + table.title(columns[0]) : "");
  labels_.from_table = !options.plain_table;
  if (!single && table.has_header()) labels_.columns = names_of(table, columns);
  if (!words) {
    if (single && !regression && column.count(Trait::word) > 0) {
      const Cell& cell = column.first(Trait::word);
      table.problems.add(text(table.place(columns[0], cell), ": ", in_quotes(cell.text),
                              " is not a finite number, so if it is a class, give ",
                              Setting{"task", "classification"}));
      return;
    }
    for (const size_t position : columns) number_plans_.push_back({position});
    check_columns(table, number_plans_, gaps);
    return;
  }
  // The order of an imported model's classes is guessed from their exact spelling.
  merges_spellings_ = !options.plain_table && (!schema.classes.empty() || schema.outputs == 0);
  truth_values_ = truth && merges_spellings_;
  na_is_class_ = schema.classes.empty() && !truth && (surely_classes || column.holds_short_codes());
  if (gaps == Gaps::refused && column.count(Trait::gap) > 0 && is_missing(column.first(Trait::gap).text)) {
    table.problems.add(table.place(columns[0], column.first(Trait::gap)) + ": the label is missing");
  }
  for (const std::string& name : schema.classes) {
    class_by_spelling_.emplace(name, name);
    class_by_key_.emplace(key_of(name), name);
  }
}

bool LabelReader::is_missing(std::string_view cell) const {
  if (!is_gap(cell) || class_by_spelling_.contains(std::string(cell))) return false;
  return !na_is_class_ || !spells(cell, "na");
}

std::string LabelReader::key_of(std::string_view cell) const {
  cell = unpadded(cell);
  if (const std::optional<bool> truth = truth_values_ ? truth_of_label(cell) : std::nullopt) return *truth ? "1" : "0";
  // Where letters are the classes, 'a' and 'A' are two.
  const bool one_letter = std::ranges::count_if(cell, [](char byte) { return (byte & 0xc0) != 0x80; }) == 1;
  if (one_letter && schema_.classes.empty()) return std::string(cell);
  std::string key = folded(cell);
  if (key.size() > 1 && key.ends_with('.')) key.pop_back();
  return key;
}

const std::string& LabelReader::class_of(std::string_view cell) {
  const auto [entry, is_new] = class_by_spelling_.try_emplace(std::string(cell));
  if (!is_new) return entry->second;
  if (class_by_spelling_.size() > 2 * kMaxClasses) fail("there are more than ", kMaxClasses, " different labels");
  entry->second = merges_spellings_ ? class_by_key_.try_emplace(key_of(cell), cell).first->second : entry->first;
  if (entry->second != cell && first_merge_.empty()) {
    first_merge_ = text("The label ", in_quotes(cell), " is taken as ", in_quotes(entry->second), ".");
  }
  return entry->second;
}

bool LabelReader::add(const Record& record) {
  const std::string_view first = record.cells[columns_[0]];
  if (number_plans_.empty()) {
    if (const std::string_view cell = unpadded(first); is_missing(cell)) {
      if (!cell.empty()) ++rows_by_gap_word_[std::string(cell)];
      return false;
    }
    labels_.spellings.add(class_of(first), record.line);
    return true;
  }
  const size_t before = numbers_.size();
  for (const ColumnPlan& plan : number_plans_) {
    const std::optional<double> number = parse_amount(unpadded(record.cells[plan.position]), plan.decimal_mark);
    if (!number) {
      numbers_.resize(before);
      return false;
    }
    numbers_.push_back(*number);
  }
  if (columns_.size() == 1) labels_.spellings.add(unpadded(first), record.line);
  return true;
}

Labels LabelReader::finish(std::vector<std::string>& notes) {
  if (!first_merge_.empty()) notes.push_back(first_merge_);
  // The classes of a model that only scores or predicts cannot be added to.
  if (!rows_by_gap_word_.empty() && (schema_.example.empty() || schema_.takes_other_labels)) {
    const auto& [word, rows] =
        *std::ranges::max_element(rows_by_gap_word_, {}, [](const auto& entry) { return entry.second; });
    notes.push_back(text("The label ", in_quotes(word), " is taken as a gap in ", counted(rows, "row"),
                         "; if it is a class, name all the classes with ", Setting{"classes"}, "."));
  }
  for (const ColumnPlan& plan : number_plans_) {
    const Column& column = table_.columns[plan.position];
    if (column.count(Trait::unit) == 0 || unit_of(column.first(Trait::unit).text) != "%") continue;
    notes.push_back(text("The percentages in ", table_.title(plan.position),
                         " are read as fractions, 5% as 0.05. A regression's answers and errors are fractions too."));
  }
  if (!number_plans_.empty()) {
    labels_.numbers = Tensor::of<double>({std::ssize(numbers_) / std::ssize(columns_), std::ssize(columns_)}, numbers_);
  } else if (merges_spellings_) {
    for (const Spellings::Spelling& spelling : labels_.spellings.distinct())
      labels_.keys.push_back(key_of(spelling.text));
  }
  labels_.skipped_rows = table_.skipped_rows;
  return std::move(labels_);
}

}  // namespace plait::reading

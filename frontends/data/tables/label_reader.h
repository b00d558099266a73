#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "plait/frontends/data/labels/labels.h"
#include "plait/frontends/data/tables/column_plan.h"

namespace plait::reading {

/// Collects the labels in some columns of a table.
class LabelReader {
 public:
  /// Adds what is wrong with the columns to the table's problems. With `Gaps::refused`, that includes missing labels.
  LabelReader(Table& table, const Positions& columns, const DataOptions& options, const Schema& schema, Gaps gaps);

  /// Takes the row's label, or returns false if it has none.
  bool add(const Record& record);

  /// The labels. Sentences about them are appended to `notes`.
  Labels finish(std::vector<std::string>& notes);

 private:
  bool is_missing(std::string_view cell) const;
  /// What the spellings of one class have in common.
  std::string key_of(std::string_view cell) const;
  /// The spelling that stands for the cell's class: the model's, or else the first.
  const std::string& class_of(std::string_view cell);

  const Table& table_;
  Positions columns_;
  const Schema& schema_;
  std::vector<ColumnPlan> number_plans_;  ///< Empty if the labels are words.
  bool truth_values_ = false;
  bool na_is_class_ = false;
  bool merges_spellings_ = false;
  Labels labels_;
  std::vector<double> numbers_;
  std::unordered_map<std::string, std::string> class_by_spelling_;
  std::unordered_map<std::string, std::string> class_by_key_;
  std::map<std::string, int64_t> rows_by_gap_word_;
  std::string first_merge_;
};

}  // namespace plait::reading

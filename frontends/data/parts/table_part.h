#pragma once

#include <filesystem>
#include <optional>

#include "plait/frontends/data/parts/part.h"
#include "plait/frontends/data/tables/label_reader.h"
#include "plait/frontends/data/tables/row_reader.h"
#include "plait/frontends/data/tables/table_roles.h"

namespace plait::reading {

/// A table as examples and labels. The constructor gives each column its role, and throws for all that is wrong.
class TablePart {
 public:
  TablePart(const std::filesystem::path& file, const Request& request);
  TablePart(const TablePart&) = delete;
  TablePart& operator=(const TablePart&) = delete;
  ~TablePart() = default;

  Part read();
  /// Passes the rows to the request's stream, and returns what could only be noted at the end.
  Part stream();

 private:
  bool has_label_column() const { return !request_.labels && options_.label != "none"; }
  Positions named_labels() const;
  bool examples_are_columns(const Positions& columns) const;
  Part read_transposed();

  void plan_for_training();
  void plan_for_recorded_columns();
  void check_labels_are_no_features() const;
  void record_new_labels();
  void plan_for_numbers();
  /// A name that the table lacks is a problem, and gets the position after the last column.
  Positions match_by_name(const std::vector<std::string>& names);
  /// The position in this table of each of the schema's columns that is a feature.
  Positions match_by_position();
  void apply_stated_kinds(bool only_notation);
  bool are_pixels(const Positions& features) const;
  void note_roles();
  DType type_of_examples() const;
  /// Gives rows of pixels the sizes of images.
  void shape_examples(Part& part) const;

  const Request& request_;
  const DataOptions& options_;
  const Schema& schema_;
  Table table_;
  ColumnIndex index_;
  Positions ignored_;
  Positions labels_;
  Positions candidates_;  ///< The columns that are used and not ignored.
  bool transposed_ = false;
  bool images_ = false;
  bool learns_ = false;  ///< Whether the kinds and categories of the columns come from this table.
  std::vector<ColumnPlan> plans_;
  std::optional<LabelReader> label_reader_;
  Part part_;
};

}  // namespace plait::reading

#pragma once

#include "plait/models/dataset.h"

namespace plait {

/// A column of a table that a model reads.
struct FeatureColumn {
  const TableColumn* described = nullptr;  ///< It points into the schema, or is null if that describes no columns.
  std::string name;
  int64_t first = 0;  ///< Where the column's numbers start in an example.
  int64_t width = 1;
};

/// The columns of the schema's examples, or none if those are no flat rows.
std::vector<FeatureColumn> feature_columns(const Schema& schema);

struct Importance {
  size_t column = 0;
  double rise = 0;  ///< How much the cross-entropy or the RMSE rises when the column is shuffled among the rows.
};

/// The permutation importance of columns, the greatest first, on at most `max_rows` of these labelled raw rows. The
/// work is bounded: a large model gets fewer rows, and of many columns only the most important are measured one by one.
std::vector<Importance> column_importance(const Model& model, const Examples& rows,
                                          const std::vector<FeatureColumn>& columns, int64_t max_rows);

}  // namespace plait

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plait/frontends/data/read.h"

namespace plait {

/// Where a row came from.
struct RowOrigin {
  std::string place;              ///< Its line in a table, its picture's path, or its number in an array, from 1.
  bool is_example = true;         ///< An empty row or a total is none, and has no row in `Batch::x`.
  std::vector<std::string> kept;  ///< Its cells in the columns that were asked for, as the file has them.
};

/// Some consecutive rows of the data. It may have none, and only bring notes.
struct Batch {
  Tensor x;
  std::vector<RowOrigin> rows;
  std::string places_are;               ///< "line", "file" or "row".
  std::vector<std::string> kept_names;  ///< The names of the columns in `RowOrigin::kept`.
  std::vector<std::string> notes;       ///< These and the assumptions are those that no earlier batch had.
  std::vector<std::string> assumptions;
};

/// Reads the examples that `read_dataset_for` would, without labels, and passes them on a few megabytes at a time. A
/// table is checked whole before its first batch. `keep` names a table's columns whose cells go along.
void stream_dataset_for(const Schema& schema, const std::string& path, const DataOptions& options,
                        const std::vector<std::string>& keep, const std::function<void(Batch)>& use);

}  // namespace plait

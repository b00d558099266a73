#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "plait/frontends/data/tables/table.h"

namespace plait::reading {

/// Finds columns as users name them.
class ColumnIndex {
 public:
  explicit ColumnIndex(const Table& table);

  /// The column of exactly that name, or else of that name in another letter case. Throws if there are two.
  std::optional<size_t> named(const std::string& name) const;
  /// A name, a position, "first" or "last", or several of those with commas between. Empty if one is not there.
  Positions find(const std::string& words) const;
  /// Like `find`, but throws, naming the `setting` that gave the words.
  Positions require(const std::string& words, const Setting& setting) const;

 private:
  std::optional<size_t> find_one(const std::string& word) const;

  const Table& table_;
  std::unordered_map<std::string, Positions> by_folded_name_;
};

/// A column's name, or else its position.
std::string name_or_position(const Table& table, size_t column);

/// The label columns that the header alone makes evident, if any.
Positions labels_by_name(const Table& table);

/// The only one of `candidates` that holds words, or the only such one whose name suggests a label.
Positions only_word_column(const Table& table, const Positions& candidates);

/// Whether a column holds a few whole numbers, each several times, and is not nearly constant as a corner pixel is.
bool is_class_like(const Table& table, size_t position);

/// The label column that the contents of `candidates` make evident, if any.
Positions labels_by_content(const Table& table, const Positions& candidates);

/// Whether the column only numbers or identifies the rows, to judge by its name.
bool is_row_identifier(const Table& table, size_t column);

/// Whether the columns are named as Kaggle names pixels: pixel0, pixel1, ... or 1x1, 1x2, ....
bool named_like_pixels(const Table& table, const Positions& columns);

}  // namespace plait::reading

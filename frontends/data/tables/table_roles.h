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

std::vector<std::string> names_of(const Table& table, const Positions& columns);

/// The label columns that have a conventional name, if any.
Positions labels_by_name(const Table& table);

/// Whether a column holds words that repeat, or a few whole numbers that do.
bool is_class_like(const Table& table, size_t position);

/// Whether a table without a header has the pixels of a square image in these columns.
bool are_unnamed_pixels(const Table& table, const Positions& columns);

/// The label among the `columns` of a table without a header, or nothing if the user must say. Unless a label is
/// `needed`, a last column of amounts is a feature.
Positions label_by_position(const Table& table, const Positions& columns, bool needed);

/// The label among `columns` that the run of a checkpoint took, if that does not record its columns.
Positions label_of_plain_table(const Table& table, const Positions& columns, bool needed);

/// Lists the columns that could be the label for a message, the likeliest first.
std::string label_candidates(const Table& table);

/// Whether the columns are named as Kaggle names pixels: pixel0, pixel1, ... or 1x1, 1x2, ....
bool named_like_pixels(const Table& table, const Positions& columns);

}  // namespace plait::reading

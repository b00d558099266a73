#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plait/models/compose.h"

namespace plait {

/// What a column of a table holds, and so which numbers it puts into an example. A gap is NaN in all of them.
enum class ColumnKind {
  number,    ///< The number itself.
  truth,     ///< 0 or 1.
  category,  ///< A position in `TableColumn::categories`, or `kUnseenCategory`.
  date,      ///< The numbers that `DatePart` lists.
  time,      ///< The hours since midnight.
  label,     ///< Nothing: it is what the model predicts.
  unused,    ///< Nothing.
};

/// "number", "truth" and so on.
std::string_view to_string(ColumnKind kind);

inline constexpr double kUnseenCategory = -1;

/// The positions of a date's numbers. Each counts from 0: 1 January 1970, 1 January, the 1st, Monday and midnight.
enum DatePart { kDaysSince1970, kDayOfYear, kDayOfMonth, kWeekday, kHours, kDateParts };

/// How a column spells what could be read in two ways. It settles such cells in later files that give no clue.
enum class Notation { unknown, day_first, month_first, decimal_point, decimal_comma };

struct TableColumn {
  std::string name;  ///< Its name, or else its position from 1.
  ColumnKind kind = ColumnKind::number;
  std::vector<std::string> categories;  ///< They are in small letters, and sorted.
  Notation notation = Notation::unknown;

  /// How many numbers the column puts into an example.
  int64_t width() const;

  friend bool operator==(const TableColumn& a, const TableColumn& b) = default;
};

struct EncodingOptions {
  /// Whether a number is scaled by its median and interquartile range, and then clipped smoothly at 3, as in RealMLP
  /// (Holzmüller et al., 2024). Otherwise it is scaled by its mean and standard deviation.
  bool robust = false;
  /// Whether a column with more than `max_one_hot` categories is embedded. Otherwise only its commonest ones count.
  bool embeds = false;
  int64_t max_one_hot = 64;
  bool keeps_constants = false;  ///< Whether constant numbers stay, as they must if the rows are only a sample.
};

/// How a table's examples become the input of a network.
struct TableEncoding {
  /// Turns examples into rows of `numbers`, then `indicators`, and then an id for each embedded column. It has no
  /// parameters, so it can be applied once before training.
  Formula prepare;
  int64_t numbers = 0;     ///< The scaled numbers with their gaps filled, and the sines of dates and times.
  int64_t indicators = 0;  ///< The flags for gaps, and the one-hot categories.
  Dims id_counts;          ///< How many ids each embedded column has. Id 0 stands for all rare and unseen categories.

  /// Replaces each id in the prepared rows by a learned vector. Without ids, it returns `prepared` itself.
  Value embed(const Value& prepared) const;
};

/// Learns the encoding from `rows` alone, which are examples of a table with these columns. Without columns, all are
/// taken as numbers. A gap gets the median, and a flag if `rows` have gaps there. What is constant in `rows` is
/// dropped.
TableEncoding fit_encoding(const std::vector<TableColumn>& table, const Tensor& rows,
                           const EncodingOptions& options = {}, const Execution& execution = {});

}  // namespace plait

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plait/frontends/data/tables/table.h"

namespace plait::reading {

/// Reads a table's numbers with the decimal mark that the user named, or else with either mark. It then checks that
/// the table uses only one, and that this one cannot be separating thousands.
class DecimalMarks {
 public:
  explicit DecimalMarks(std::optional<bool> decimal_comma) : decimal_comma_(decimal_comma) {}

  std::optional<double> parse(std::string_view cell, int64_t line, size_t column);

  /// Throws if the marks leave a doubt, and notes decimal commas. Call it after the last cell.
  void conclude(Table& table, char separator) const;

 private:
  struct Evidence {
    std::optional<Cell> first;
    bool certain = false;  ///< Some number with this mark cannot be a group of thousands.

    void see(std::string_view cell, char mark, int64_t line, size_t column);
  };

  std::optional<bool> decimal_comma_;
  Evidence point_;
  Evidence comma_;
};

/// Tells the user how to state the decimal mark.
std::string decimal_mark_advice();

}  // namespace plait::reading

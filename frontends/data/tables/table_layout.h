#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait::reading {

/// How a table is written, as judged from its first rows.
struct TableLayout {
  char separator = ',';
  int64_t first_data_line = 1;
  int64_t preamble_end = 0;            ///< The line of the header, or else of the last title; 0 if there is neither.
  std::vector<std::string> names;      ///< Empty without a header.
  std::vector<bool> starts_with_word;  ///< For each column, whether its first cell is not a number.
  std::vector<std::string> notes;
};

/// `sample` is the start of the text, or all of it if `whole`. `header` is whether the user says there is one.
TableLayout find_table_layout(std::string_view sample, bool whole, std::optional<bool> header);

/// Whether a column of this name is surely the label: "label", "class" or "target", in any letter case.
bool is_label_name(std::string_view name);

}  // namespace plait::reading

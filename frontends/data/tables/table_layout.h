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
  std::vector<std::string> names;      ///< Empty without a header.
  std::vector<bool> starts_with_word;  ///< One for each column.
  std::vector<std::string> notes;
};

/// `sample` is the start of the text, or all of it if `whole`. `header` is the user's word on whether there is one.
TableLayout find_table_layout(std::string_view sample, bool whole, std::optional<bool> header);

/// Whether a column of this name is surely the label: "label", "class" or "target", in any letter case.
bool is_label_name(std::string_view name);

}  // namespace plait::reading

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
  int64_t preamble_end = 0;        ///< The line of the header, or else of the last title; 0 if there is neither.
  std::vector<std::string> names;  ///< Empty without a header.
  size_t width = 0;
  std::vector<std::string> notes;
};

/// What is known of a table before it is read. It helps to tell a header from a row of words.
struct HeaderHints {
  std::vector<std::string> names;  ///< Names that a header would have.
  bool has_words = false;          ///< Whether the examples are known to hold words.
};

/// `sample` is the start of the text, or all of it if `whole`. `header` is whether the user says there is one.
TableLayout find_table_layout(std::string_view sample, bool whole, std::optional<bool> header,
                              const HeaderHints& hints);

/// Whether a column of this name is surely the label: "label", "class" or "target", in any letter case.
bool is_label_name(std::string_view name);

}  // namespace plait::reading

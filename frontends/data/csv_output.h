#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace plait {

/// `text` as one CSV field, quoted if need be. A word that a spreadsheet would run as a formula gets a leading
/// apostrophe; a number, such as -1 or +1, stays as it is.
std::string csv_field(std::string_view text);

/// Writes the `csv_field` of each text, with commas between and a newline after.
void write_csv_row(std::ostream& out, const std::vector<std::string>& texts);

}  // namespace plait

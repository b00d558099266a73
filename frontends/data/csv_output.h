#pragma once

#include <string>
#include <string_view>

namespace plait {

/// `text` as one CSV field, quoted if need be. A word that a spreadsheet would run as a formula gets a leading
/// apostrophe; a number, such as -1 or +1, stays as it is.
std::string csv_field(std::string_view text);

}  // namespace plait

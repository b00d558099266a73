#include "plait/frontends/data/csv_output.h"

#include "plait/frontends/data/io/text.h"

namespace plait {

std::string csv_field(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  const bool starts_formula = first != std::string_view::npos && first == text.find_first_of("=+-@\t\r");
  const bool runs = starts_formula && !reading::parse_any_number(text);
  std::string field = runs ? "'" : "";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  // Some spreadsheets split at semicolons and tabs, and would then run what follows one.
  const bool needs_quotes = text.empty() || text.find_first_of(",;\"\t\r\n") != std::string_view::npos ||
                            text.starts_with(' ') || text.ends_with(' ');
  return needs_quotes ? '"' + field + '"' : field;
}

}  // namespace plait

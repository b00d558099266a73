#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plait::cli {

using Rows = std::vector<std::vector<std::string>>;

/// Writes results to standard output. Throws if they cannot be written.
void print(std::string_view text);

/// Writes to standard error. It ignores a failure to write, which must not end a run.
void print_to_stderr(std::string_view text);

/// Writes the one line with which the program fails: "plait: CAUSE".
void print_error(std::string_view cause);

/// While the console is muted, the functions above write nothing.
void mute_console(bool muted);

/// Formats the rows as lines, with their cells made printable and lined up. Columns from `first_number` on are flush
/// right.
std::string tabulate(const Rows& rows, size_t first_number = SIZE_MAX);

}  // namespace plait::cli

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plait::cli {

using Rows = std::vector<std::vector<std::string>>;

/// Writes results to standard output. Throws if they cannot be written.
void print(std::string_view text);

/// Writes to standard error, whose failure must not end a run.
void print_aside(std::string_view text);

/// While muted, those two write nothing.
void mute_console(bool muted);

/// The rows as lines, with their cells made printable and lined up. Columns from `first_number` on are flush right.
std::string tabulate(const Rows& rows, size_t first_number = SIZE_MAX);

}  // namespace plait::cli

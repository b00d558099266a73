#include "plait/frontends/cli/terminal/console.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "plait/frontends/cli/terminal/words.h"
#include "plait/graph/base/error.h"

namespace plait::cli {
namespace {

/// A longer cell overflows its column, so that it does not widen every line.
constexpr size_t kMaxColumnWidth = 48;

std::atomic<bool> console_muted = false;

size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void print(std::string_view text) {
  if (console_muted) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: ", std::generic_category().message(errno));
  }
}

void print_to_stderr(std::string_view text) {
  if (!console_muted) std::fwrite(text.data(), 1, text.size(), stderr);
}

void print_error(std::string_view cause) { print_to_stderr("plait: " + printable(cause) + "\n"); }

void mute_console(bool muted) { console_muted = muted; }

std::string tabulate(const Rows& rows, size_t first_number) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(count_characters(printable(row[i])), widths[i], kMaxColumnWidth);
    }
  }
  std::string lines;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - std::min(widths[i], count_characters(cell)), ' ');
      line += (i < first_number ? cell + padding : padding + cell) + "  ";
    }
    lines += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return lines;
}

}  // namespace plait::cli

#include "plait/frontends/cli/terminal/words.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <numeric>
#include <utility>

namespace plait::cli {
namespace {

constexpr size_t kMaxTypoDistance = 2;

/// The fewest letters to insert, delete, replace, or swap with a neighbour.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> previous = row;
  for (size_t i = 1; i <= from.size(); ++i) {
    const std::vector<size_t> before_previous = std::exchange(previous, row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1];
      if (swapped) row[j] = std::min(row[j], before_previous[j - 2] + 1);
    }
  }
  return row.back();
}

std::string_view without_dashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

}  // namespace

std::string shell_quoted(const std::string& word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("+,-./:=@_").find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

std::optional<std::string> suggestion(const std::string& word, const std::vector<std::string>& known) {
  const std::string_view typed = without_dashes(word);
  size_t least = typed.size() < 3 ? kMaxTypoDistance : kMaxTypoDistance + 1;
  std::optional<std::string> best;
  for (const std::string& candidate : known) {
    const std::string_view name = without_dashes(candidate);
    const bool overlaps = std::min(typed.size(), name.size()) >= 3 &&
                          (name.find(typed) != std::string_view::npos || typed.find(name) != std::string_view::npos);
    const size_t distance = std::min(edit_distance(typed, name), overlaps ? kMaxTypoDistance : SIZE_MAX);
    if (distance >= least) continue;
    least = distance;
    best = "did you mean " + candidate + "?";
  }
  return best;
}

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

}  // namespace plait::cli

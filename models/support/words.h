#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "plait/graph/base/error.h"
#include "plait/graph/base/printable.h"

namespace plait {

// Reading the text of signatures and options.

/// The parts between the marks, empty ones included.
std::vector<std::string> split(std::string_view text, char mark);
std::string join(const std::vector<std::string>& parts, std::string_view between);

/// A range of finite numbers, from `least` up to but not including `limit`.
struct Range {
  double least;
  double limit;
  std::string_view wording;
};

inline constexpr double kMinPositive = std::numeric_limits<double>::min();
inline constexpr Range kFinite{std::numeric_limits<double>::lowest(), std::numeric_limits<double>::max(), "a number"};
inline constexpr Range kNotNegative{0, kFinite.limit, "a number, 0 or more"};
inline constexpr Range kPositive{kMinPositive, kFinite.limit, "a number above 0"};
inline constexpr Range kShare{kMinPositive, 1, "a number above 0 and below 1"};
inline constexpr Range kProbability{0, 1, "a number from 0 to below 1"};

/// These throw unless the whole word is such a number.
int64_t parse_integer(std::string_view word, int64_t least, int64_t most);
double parse_real(std::string_view word, const Range& range);

/// Calls `action`, and puts "context: " before the message of an Error that it throws.
template <class Action>
auto with_context(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(context, ": ", error.what());
  }
}

}  // namespace plait

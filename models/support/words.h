#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plait/graph/base/error.h"
#include "plait/graph/base/printable.h"
#include "plait/optim/range.h"

namespace plait {

// Reading the text of signatures and options.

/// The parts between the marks, empty ones included.
std::vector<std::string> split(std::string_view text, char mark);
std::string join(const std::vector<std::string>& parts, std::string_view between);

/// Quotes the first few texts for a message, and counts the rest.
std::string listed(const std::vector<std::string>& texts, size_t max_listed = 12);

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

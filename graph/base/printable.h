#pragma once

#include <string>
#include <string_view>

namespace plait {

/// Makes text from a user or a file safe to show on one line. Control characters, and bytes that are not valid UTF-8,
/// become escapes such as "\x0a". A result that reaches `max_bytes` is cut between characters and ends in "...".
std::string printable(std::string_view text, size_t max_bytes = std::string::npos);

/// The printable form of a name or a word in single quotes, cut at 100 bytes.
std::string in_quotes(std::string_view text);

}  // namespace plait

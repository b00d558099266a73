#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/models/support/words.h"

namespace plait::cli {

/// Puts the word in quotes if a shell would not take it as it is.
std::string shell_quoted(const std::string& word);

/// Returns "did you mean X?" if `word` looks like a typo of one of the `known` words.
std::optional<std::string> suggestion(const std::string& word, const std::vector<std::string>& known);

/// A file's extension in lower case, with its dot.
std::string extension_of(const std::string& path);

}  // namespace plait::cli

#pragma once

// Built-in ops and users' ops have separate namespaces, so that a new built-in never takes a name that a user has.
// Files write a user's op as "custom:NAME". An op is built in if its object is a global of plait's own library.

#include <string>
#include <string_view>

#include "plait/graph/op.h"

namespace plait {

inline constexpr std::string_view kCustomOpPrefix = "custom:";

/// Adds an op, and returns the name that it goes by. That is `name`, but with the prefix for a user's op that is named
/// like a built-in, so that no code mistakes one for the other. Throws if the op's own namespace has the name already.
std::string register_op(const Op& op, const std::string& name);
void unregister_op(const Op& op);

/// The op's name in files.
std::string qualified_name(const Op& op);
/// The op with that name in files, or null.
const Op* find_qualified_op(std::string_view name);

}  // namespace plait

#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// Both take radians, and are accurate for arguments of any size.

Value sin(const Arg& x);
Value cos(const Arg& x);

}  // namespace plait

#pragma once

#include "plait/graph/graph.h"

namespace plait {

/// The exact remainder of a / b with the sign of `a`, as C's fmod gives it.
Value fmod(const Arg& a, const Value& b);

}  // namespace plait

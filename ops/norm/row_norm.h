#pragma once

#include "plait/graph/graph.h"

namespace plait {

/// Normalizes along the last axis, and scales by a vector. With a `shift` this is a node of "layer_norm", and without
/// one of "rms_norm", which does not subtract the mean.
Value normalize_rows(const Arg& x, const Value& scale, const Value& shift, double epsilon);

}  // namespace plait

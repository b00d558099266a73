#pragma once

#include "plait/graph/model.h"

namespace plait::optim {

/// One line that names the first op to give a non-finite value on the way to `loss`, or else to its gradients for
/// `parameters`, and the line that built it. The line is empty if all of those are finite.
std::string find_non_finite(const Model& model, const Value& loss, const std::vector<Value>& parameters,
                            const Feeds& feeds, int64_t step);

}  // namespace plait::optim

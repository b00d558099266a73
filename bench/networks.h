#pragma once

#include <plait/plait.h>

#include <functional>
#include <map>
#include <string>

#include "specification.h"

namespace plait::bench {

/// One of today's networks, built with the public builders. peers/nets.py has the same in PyTorch.
struct Network {
  Value output;
  int64_t vocabulary = 0;  ///< The bound of its integer inputs.
  bool regresses = false;  ///< Whether its targets are real numbers, and not labels.
};

/// The builders by the kind of their specification.
const std::map<std::string, Network (*)(Graph&, const Specification&)>& network_kinds();

/// The mean squared residual of Burgers' equation at `points` [batch, 2], for a net of tanh layers.
Value burgers_residual(const Value& points, int64_t layers, int64_t width);

}  // namespace plait::bench

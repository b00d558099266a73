#pragma once

#include <plait/graph/base/team.h>

namespace plait::bench {

/// Keeps each of the team's threads at nothing but float32 multiply-adds for a moment, and returns how many
/// floating-point operations they did.
double saturate_fma_units(Team& team);

}  // namespace plait::bench

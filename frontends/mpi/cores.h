#pragma once

#include <span>
#include <vector>

namespace plait::mpi {

/// A mask over the logical processors that a host can have, with 1 for those on which this process may run.
std::vector<int> allowed_cores();

/// The number of threads that is this process's fair share of its `allowed` cores. `claims` says how many of the host's
/// `ranks` may run on each core.
int fair_threads(std::span<const int> allowed, std::span<const int> claims, int ranks);

/// Whether this process is bound to one core, and could be given more.
bool is_pinned();

}  // namespace plait::mpi

#pragma once

#include <span>
#include <vector>

namespace plait::mpi {

/// For each hardware thread that a host can have: 1 if this process may run on it, else 0.
std::vector<int> allowed_cores();

/// This process's part of its `allowed` cores, given how many of the host's `ranks` are allowed on each.
int fair_threads(std::span<const int> allowed, std::span<const int> claims, int ranks);

/// Whether this process is bound to one core, and could be given more.
bool is_pinned();

}  // namespace plait::mpi

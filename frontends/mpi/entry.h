#pragma once

#include "plait/frontends/mpi/cluster.h"

/// Starts MPI, unless the program has done so. The caller owns the result.
extern "C" plait::Cluster* plait_start_mpi();

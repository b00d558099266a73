#pragma once

#include <memory>

#include "plait/graph/model.h"

namespace plait {

/// The ranks that a launcher such as mpirun or srun started. They end together: when one exits with a status other than
/// 0, or dies, none is left waiting for it.
class Cluster : public Workers {
 public:
  using Workers::Workers;

  /// How many threads each rank should use, so that those on one host share its cores.
  virtual int threads() const = 0;
  /// Whether the launcher has pinned some rank to one core of several.
  virtual bool pinned() const = 0;

  /// Whether this rank, which is about to exit with an error, should print it. Of ranks that fail together, only the
  /// first should.
  virtual bool should_report_failure() = 0;
};

/// Whether a launcher started this program, even as its only rank.
bool started_by_launcher();

/// Starts MPI at the first call, and ends it at exit. If the program is the only rank, or no launcher started it, this
/// returns null and does not load MPI. Throws if there are several ranks and plait was built without MPI.
std::shared_ptr<Cluster> join_cluster();

/// Gives `execution` the cluster's ranks and, unless it has a number of threads, this rank's share of the cores. With
/// one rank it stays as it is. Unless `quiet`, rank 0 says on standard error how to free pinned ranks.
Execution on_cluster(Execution execution = {}, bool quiet = false);

/// This process's rank, which is 0 without a launcher. Let rank 0 alone print and save.
int cluster_rank();

}  // namespace plait

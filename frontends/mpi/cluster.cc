#include "plait/frontends/mpi/cluster.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "plait/frontends/data/io/companion.h"
#include "plait/frontends/mpi/cores.h"
#include "plait/frontends/mpi/entry.h"
#include "plait/graph/base/machine_model.h"

namespace plait {
namespace {

/// The number of ranks that a launcher says it started, or 0 if none says. Open MPI's mpirun, launchers that speak PMI
/// and Slurm with PMIx each have a variable of their own.
int launched_ranks() {
  const auto number = [](const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr ? std::atoi(value) : 0;
  };
  if (const int ranks = number("OMPI_COMM_WORLD_SIZE"); ranks > 0) return ranks;
  if (const int ranks = number("PMI_SIZE"); ranks > 0) return ranks;
  return std::getenv("PMIX_RANK") != nullptr ? number("SLURM_STEP_NUM_TASKS") : 0;
}

/// The module lies beside the library. Loading it only now spares all other runs the time to load MPI.
std::shared_ptr<Cluster> start_cluster(int ranks) {
  // Open MPI's own modules look for its symbols among the global ones.
  void* module = dlopen(reading::beside_library(PLAIT_MPI_MODULE).c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) {
    if (ranks == 0) return nullptr;
    fail("this is one of ", ranks, " ranks, but plait was built without MPI or cannot load it: ", dlerror());
  }
  const auto start = reinterpret_cast<decltype(&plait_start_mpi)>(dlsym(module, "plait_start_mpi"));
  std::shared_ptr<Cluster> cluster(start());
  if (cluster->size() < ranks) {
    fail("the launcher started ", ranks, " ranks, but MPI joined ", cluster->size(),
         ": use the mpirun of the MPI that plait was built with, or srun --mpi=pmix");
  }
  return cluster;
}

}  // namespace

bool started_by_launcher() { return launched_ranks() > 0 || std::getenv("PMIX_RANK") != nullptr; }

std::shared_ptr<Cluster> join_cluster() {
  // A single rank needs no MPI, and starting it can abort: a launcher lets only one program of each rank do so, and
  // may speak a protocol that this MPI lacks. If a launcher does not give the number of ranks, only MPI can tell.
  static const std::shared_ptr<Cluster> kCluster =
      started_by_launcher() && launched_ranks() != 1 ? start_cluster(launched_ranks()) : nullptr;
  return kCluster;
}

Execution on_cluster(Execution execution, bool quiet) {
  const std::shared_ptr<Cluster> cluster = join_cluster();
  if (cluster) {
    if (cluster->size() > 1) execution.workers = cluster;
    if (execution.threads == 0) execution.threads = cluster->threads();
    expect_agreement("numbers of threads", execution.threads, execution);
    expect_agreement("kinds of processor: the width of their vectors must be the same",
                     MachineModel::host().vector_bytes, execution);
  }
  const bool pinned = cluster ? cluster->pinned() : started_by_launcher() && mpi::is_pinned();
  if (pinned && cluster_rank() == 0 && !quiet) {
    std::fputs(
        "The launcher pinned ranks to one core each. To let them use more, give mpirun --bind-to none, or srun "
        "--cpus-per-task N.\n",
        stderr);
  }
  return execution;
}

int cluster_rank() {
  const std::shared_ptr<Cluster> cluster = join_cluster();
  return cluster ? cluster->rank() : 0;
}

}  // namespace plait

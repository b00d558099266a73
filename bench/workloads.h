#pragma once

#include <plait/plait.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace plait::bench {

/// The work that is timed, built from the public API. peers/workloads.py defines the same for PyTorch and JAX.
struct Job {
  std::function<void()> run;
  int64_t steps = 1;  ///< The evaluations or SGD steps in one call of `run`.
  double flops = 0;   ///< Of the dense matrix products and convolutions in one of them.
};

/// The named workloads, with their specifications.
const std::vector<std::pair<std::string, std::string>>& named_workloads();

/// The job for a name, or for a specification such as "sgd model=F:64/F batch=32 steps=500".
Job make_job(const std::string& workload, const Examples& digits, const Execution& execution);

}  // namespace plait::bench

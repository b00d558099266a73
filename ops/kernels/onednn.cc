#include "plait/ops/kernels/onednn.h"

#include <hwy/targets.h>
#include <omp.h>

#include <cstdlib>
#include <oneapi/dnnl/dnnl.hpp>

namespace plait::onednn {
namespace {

/// ONEDNN_MAX_CPU_ISA=AVX2 restricts our Highway kernels along with oneDNN's.
[[maybe_unused]] const bool kHighwayFollows = [] {
  const auto avx512 = static_cast<unsigned>(dnnl::cpu_isa::avx512_core);
  const bool restricted = std::getenv("ONEDNN_MAX_CPU_ISA") != nullptr &&
                          (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & avx512) != avx512;
  if (restricted) hwy::DisableTargets(HWY_AVX3);
  return restricted;
}();

}  // namespace

Guard::Guard() : threads_(omp_get_max_threads()) {
  omp_set_num_threads(1);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &signals_);
}

Guard::~Guard() {
  pthread_sigmask(SIG_SETMASK, &signals_, nullptr);
  omp_set_num_threads(threads_);
}

}  // namespace plait::onednn

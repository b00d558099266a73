#include "plait/ops/kernels/onednn.h"

#include <hwy/targets.h>
#include <omp.h>

#include <algorithm>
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

void gemm(const Gemm& product, bool transpose_a, bool transpose_b) {
  auto* c = static_cast<float*>(product.c);
  const auto* bias = static_cast<const float*>(product.bias);
  for (int64_t row = 0; bias != nullptr && row < product.m; ++row)
    std::copy_n(bias, product.n, c + product.c_rows[row]);

  const Guard guard;
  dnnl::error::wrap_c_api(
      dnnl_sgemm(transpose_a ? 'T' : 'N', transpose_b ? 'T' : 'N', product.m, product.n, product.k, 1,
                 static_cast<const float*>(product.a), transpose_a ? product.a_columns.stride : product.a_rows.stride,
                 static_cast<const float*>(product.b), product.b_stride, product.accumulate || bias != nullptr ? 1 : 0,
                 c, product.c_rows.stride),
      "oneDNN could not multiply two matrices");
}

}  // namespace plait::onednn

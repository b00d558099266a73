#pragma once

#include <csignal>

#include "plait/ops/conv/conv_kernels.h"
#include "plait/ops/kernels/gemm.h"

/// All that plait asks of oneDNN. Its calls run on the calling thread alone.
namespace plait::onednn {

/// A product of evenly spaced float32 matrices.
void multiply(const Gemm& product, bool transpose_a, bool transpose_b);

/// A float32 convolution, or one of its gradients.
Kernel conv_kernel(ConvResult result, const ConvSizes& sizes, bool has_bias);

/// Held around each use of oneDNN. It turns off OpenMP, whose pool would fight ours for the cores. And it holds signals
/// back: some of oneDNN's kernels point the stack into a heap buffer, which a signal handler would overrun.
class Guard {
 public:
  Guard();
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard();

 private:
  int threads_;
  sigset_t signals_;
};

}  // namespace plait::onednn

#pragma once

#include <csignal>

#include "plait/ops/kernels/gemm.h"

// plait runs each call of oneDNN on the calling thread alone.
namespace plait::onednn {

/// Multiplies float32 matrices whose offsets are strides and not tables.
void gemm(const Gemm& product, bool transpose_a, bool transpose_b);

/// A Guard must exist during each use of oneDNN. It turns off OpenMP, whose threads would compete with ours for the
/// cores. It also blocks signals, because some kernels of oneDNN 2.6 point the stack into a heap buffer, which a signal
/// handler would overrun.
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

#pragma once

#include <csignal>

// plait runs each call of oneDNN on the calling thread alone.
namespace plait::onednn {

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

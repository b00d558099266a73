#pragma once

#include "plait/graph/kernel.h"

namespace plait {

enum class SoftmaxResult : uint8_t {
  softmax,
  log_softmax,
  label_surprise,
  softmax_backward,
  log_softmax_backward,
  label_surprise_backward,
};

/// The kernel of the op of that name, which works along the last axis of its first input.
Kernel softmax_kernel(const KernelSpec& spec, SoftmaxResult result);

/// Throws unless each label is a class.
void check_labels(std::span<const int64_t> labels, int64_t classes);

}  // namespace plait

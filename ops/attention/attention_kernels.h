#pragma once

#include "plait/graph/kernel.h"

namespace plait {

/// The kernel of an attention node, or of its backward node.
Kernel attention_kernel(const KernelSpec& spec);

}  // namespace plait

#pragma once

#include "plait/graph/op.h"

namespace plait {

/// The kernel that computes one node by itself. Only if the node is summed over tiles may its output hold doubles.
Kernel node_kernel(const KernelSpec& spec);

/// Throws again what a node's kernel threw, with the op's name and the line that built the node.
[[noreturn]] void blame(const Value& node, const Error& error);

}  // namespace plait

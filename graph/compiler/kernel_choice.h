#pragma once

#include <vector>

#include "plait/graph/op.h"

// A node's partition is chosen before staging, because it decides whether the node runs in tiles. Its kernel is chosen
// after tiling, when the size of a call is known.
namespace plait {

/// The number of elements that `nodes` compute for a batch, leaving out inputs and views.
int64_t count_activations(const std::vector<Value>& nodes, int64_t batch_size);

/// The cheapest way for threads to split a node, in a program that computes this many `activations`.
Partition choose_partition(const Value& node, const Target& target, int64_t activations);

/// What a node's kernel will be made for, as far as the partition tells. For `Partition::rows` that is only a guess.
KernelSpec spec_before_tiling(const Value& node, const Target& target, Partition partition);

/// The candidates of a node's op that have this partition and are not disabled, the cheapest first.
std::vector<KernelCandidate> rank_candidates(const KernelSpec& spec, const Target& target, Partition partition);

/// Makes the candidate's kernel, or without one the op's reference kernel. Its output holds doubles only if it is
/// `summed` over tiles.
Kernel make_kernel(const KernelSpec& spec, const KernelCandidate* candidate = nullptr, bool summed = false);

/// Throws again what a node's kernel threw, with the op's name and the line that built the node.
[[noreturn]] void blame(const Value& node, const Error& error);

}  // namespace plait

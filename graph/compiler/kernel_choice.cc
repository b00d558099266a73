#include "plait/graph/compiler/kernel_choice.h"

#include <algorithm>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/team.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/base/vectors.h"
#include "plait/graph/compiler/fused_loop.h"

namespace plait {
namespace {

/// The elements of a node's largest operand, be it an input or the output, among those with or without a batch axis.
int64_t largest_operand(const Value& node, bool batched, int64_t batch_size) {
  int64_t largest = 0;
  for (size_t i = 0; i <= node.input_count(); ++i) {
    const Shape& shape = i < node.input_count() ? node.input(i).shape() : node.shape();
    if (shape.batched() == batched) largest = std::max(largest, shape.count(batch_size));
  }
  return largest;
}

/// Threads that split the rows each read all of a node's weights, and exchange their gradients. Threads that split the
/// weights keep to their own share, in the forward pass, the backward pass and the update, but they exchange the
/// activations instead.
bool pays_to_split_weights(const Value& node, const Target& target, int64_t activations) {
  if (!target.training || target.shard_rows || target.threads == 1) return false;
  const int64_t weights = largest_operand(node, false, target.batch);
  if (weights < tuning::kMinPartitionedWeights || tuning::kExchangesPerWeight * weights <= activations) return false;
  const BatchRule rule = batch_rule_of(node);
  // Outside the tiles an operand is held whole, which must not take more memory than a copy of the gradient did.
  return (rule == BatchRule::row_wise || rule == BatchRule::summed) &&
         largest_operand(node, true, target.batch) <= weights &&
         node.op().flops(node, target.batch) >= tuning::kMinPartitionedFlops;
}

/// Has a kernel put its doubles in the scratch memory, and rounds them from there to the node's precision.
Kernel rounding_its_sums(Kernel kernel, const KernelSpec& spec) {
  const Shape& shape = spec.node.shape();
  const int64_t sums_offset = round_up(kernel.scratch_bytes, kCacheLine);
  const auto run = [add_up = std::move(kernel.run), shape, sums_offset, dtype = spec.dtype()](const Call& call) {
    Call into_scratch = call;
    into_scratch.output = call.scratch + sums_offset;
    add_up(into_scratch);
    convert(into_scratch.output, DType::float64, call.output, dtype, shape.count(call.rows));
  };
  return {.run = run,
          .scratch_bytes = sums_offset + shape.count(spec.rows) * size_of(DType::float64),
          .kept_bytes = kernel.kept_bytes};
}

}  // namespace

int64_t count_activations(const std::vector<Value>& nodes, int64_t batch_size) {
  int64_t count = 0;
  for (const Value& node : nodes) {
    if (node.shape().batched() && node.input_count() > 0 && !node.op().is_view())
      count += node.shape().count(batch_size);
  }
  return count;
}

Partition choose_partition(const Value& node, const Target& target, int64_t activations) {
  if (!pays_to_split_weights(node, target, activations)) return Partition::rows;
  const KernelSpec spec = spec_before_tiling(node, target, Partition::output);
  const std::vector<KernelCandidate> by_output = rank_candidates(spec, target, Partition::output);
  const std::vector<KernelCandidate> by_reduction = rank_candidates(spec, target, Partition::reduction);
  // Each part of a reduction has a copy of the output, and buckets as large.
  const int64_t copy_bytes = 2 * node.shape().count(target.batch) * size_of(target.precision);
  if (!by_reduction.empty() && copy_bytes <= tuning::kMaxCopyBytes / spec.parts &&
      (by_output.empty() || by_reduction.front().cycles < by_output.front().cycles)) {
    return Partition::reduction;
  }
  return by_output.empty() ? Partition::rows : Partition::output;
}

KernelSpec spec_before_tiling(const Value& node, const Target& target, Partition partition) {
  if (partition == Partition::rows) {
    return {node, target.precision, ceil_div(target.batch, target.threads), target.training};
  }
  // An optimizer's update cuts the weights into as many parts, so each thread updates the share that it uses.
  const int parts = Team::parts_for(largest_operand(node, false, target.batch), target.threads);
  return {node, target.precision, target.batch, target.training, parts};
}

std::vector<KernelCandidate> rank_candidates(const KernelSpec& spec, const Target& target, Partition partition) {
  std::vector<KernelCandidate> candidates = spec.node.op().candidates(spec, target);
  std::erase_if(candidates, [&](const KernelCandidate& candidate) {
    return candidate.partition != partition || target.is_disabled(candidate.name);
  });
  std::ranges::stable_sort(candidates, {}, &KernelCandidate::cycles);
  return candidates;
}

Kernel make_kernel(const KernelSpec& spec, const KernelCandidate* candidate, bool summed) {
  if (is_elementwise(spec.node)) return unfused_kernel(spec);
  try {
    Kernel kernel = candidate != nullptr ? candidate->make() : spec.node.op().kernel(spec);
    if (!kernel.sums_in_double || summed) return kernel;
    return rounding_its_sums(std::move(kernel), spec);
  } catch (const Error& error) {
    blame(spec.node, error);
  }
}

void blame(const Value& node, const Error& error) {
  fail(message_prefix(node.node().site), node.op().name(), ": ", error.what());
}

}  // namespace plait

#include "plait/graph/compiler/node_kernel.h"

#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"
#include "plait/graph/compiler/fused_loop.h"

namespace plait {
namespace {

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

Kernel node_kernel(const KernelSpec& spec) {
  if (is_elementwise(spec.node)) return unfused_kernel(spec);
  try {
    Kernel kernel = spec.node.op().kernel(spec);
    if (!kernel.sums_in_double || batch_rule_of(spec.node) == BatchRule::summed) return kernel;
    return rounding_its_sums(std::move(kernel), spec);
  } catch (const Error& error) {
    blame(spec.node, error);
  }
}

void blame(const Value& node, const Error& error) {
  fail(message_prefix(node.node().site), node.op().name(), ": ", error.what());
}

}  // namespace plait

#include "plait/graph/compiler/passes.h"

#include <algorithm>

#include "plait/graph/base/machine.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/compiler/kernel_choice.h"
#include "plait/graph/ir/twins.h"

namespace plait {
namespace {

/// Builds the outputs again, with each node's `replacement(node, rewriter)`, or a copy where that is null.
template <class Replacement>
std::vector<Value> rebuild(const std::vector<Value>& outputs, const Target& target, const Replacement& replacement) {
  const std::vector<Value> nodes = ancestors(outputs);
  Rewriter rewriter(target, nodes, outputs);
  for (const Value& node : nodes) {
    const Composite origin(node.op().name(), rewriter.graph(), node.node().site);
    const Value replaced = replacement(node, rewriter);
    rewriter.record(node, replaced ? replaced : rewriter.copy(node));
  }
  std::vector<Value> results;
  results.reserve(outputs.size());
  for (const Value& output : outputs) results.push_back(rewriter[output]);
  return results;
}

bool is_foldable(const Value& node, const std::vector<Value>& inputs) {
  int64_t elements = 0;
  for (const Value& input : inputs) {
    if (!input.is(constant_op())) return false;
    elements += input.shape().count();
  }
  return !node.shape().batched() && node.shape().count() <= elements && !is_random(node) && node.type().results.empty();
}

Tensor compute_constant(const Value& node, const std::vector<Value>& inputs, const Target& target) {
  std::vector<Tensor> operands;
  std::vector<const void*> addresses;
  for (const Value& input : inputs) {
    operands.push_back(input.attributes().get<Tensor>("values").to(input.type().dtype(target.precision)));
    addresses.push_back(operands.back().bytes());
  }
  if (node.op().is_view()) return operands[0].reshaped(node.shape().at(1));

  const KernelSpec spec{node, target.precision, 1, target.training};
  const Kernel kernel = make_kernel(spec);
  Tensor result = Tensor::uninitialized(node.shape().at(1), spec.dtype());
  const std::shared_ptr<std::byte> scratch = allocate(kernel.scratch_bytes);
  const std::shared_ptr<std::byte> kept = allocate(kernel.kept_bytes);
  try {
    kernel.run({.inputs = addresses.data(),
                .output = result.bytes(),
                .rows = 1,
                .batch = 1,
                .scratch = scratch.get(),
                .kept = kept.get()});
  } catch (const Error& error) {
    blame(node, error);
  }
  return result;
}

/// Offers each node of `values` once to the rules of a pass. Returns whether any applied.
bool apply_rules(RewriteRule::Pass pass, std::vector<Value>& values, const Target& target, RuleCounts& counts) {
  std::vector<const RewriteRule*> rules = RewriteRule::of(pass);
  std::erase_if(rules, [&](const RewriteRule* rule) { return target.is_disabled(rule->name()); });
  bool changed = false;
  values = rebuild(values, target, [&](const Value& node, Rewriter& rewriter) {
    for (const RewriteRule* rule : rules) {
      Value replacement = (*rule)(node, rewriter);
      if (!replacement) continue;
      if (replacement.graph() != rewriter.graph()) {
        fail("the rewrite rule ", rule->name(),
             " returned a value of the old graph; rewriter[value] is its new version");
      }
      if (replacement.type() != node.type()) {
        fail(message_prefix(node.node().site), "the rewrite rule ", rule->name(), " turned ", node, " into ",
             replacement);
      }
      changed = true;
      ++counts[rule->name()];
      return replacement;
    }
    return Value();
  });
  return changed;
}

}  // namespace

std::vector<Value> remove_dead_code(const std::vector<Value>& outputs) {
  return rebuild(outputs, {}, [](const Value&, Rewriter&) { return Value(); });
}

std::vector<Value> merge_common_subexpressions(const std::vector<Value>& outputs) {
  const std::vector<int> twins = first_twins(ancestors(outputs), [](const Value& node) {
    return node.is(input_op()) || node.is(parameter_op()) ? std::nullopt : std::optional(0);
  });
  return rebuild(outputs, {}, [&](const Value& node, Rewriter& rewriter) {
    const int twin = twins[node.node().id];
    return twin == node.node().id ? Value() : rewriter[node.graph().at(twin)];
  });
}

std::vector<Value> fold_constants(const std::vector<Value>& outputs, const Target& target) {
  return rebuild(outputs, target, [&](const Value& node, Rewriter& rewriter) {
    if (node.is(if_training_op())) return rewriter[chosen_branch(node, target.training)];
    const std::vector<Value> inputs = rewriter.inputs(node);
    if (!is_foldable(node, inputs)) return Value();
    return rewriter.graph().apply(constant_op(), {}, {{"values", compute_constant(node, inputs, target)}});
  });
}

std::vector<Value> simplify(const std::vector<Value>& outputs, const Target& target, RuleCounts& counts) {
  // Rules may undo one another. Stopping early is safe, because each round leaves a graph with the same results.
  constexpr int kMaxRounds = 8;
  std::vector<Value> values = outputs;
  for (int round = 0; round < kMaxRounds; ++round) {
    values = merge_common_subexpressions(fold_constants(values, target));
    if (!apply_rules(RewriteRule::Pass::simplify, values, target, counts)) break;
  }
  return values;
}

std::vector<Value> lower(const std::vector<Value>& outputs, const Target& target, RuleCounts& counts) {
  // Ranks add up one another's sums, so they must all arrive at the same graph, whatever their caches.
  Target common = target;
  if (target.shard_rows) common.machine.cache_bytes = MachineModel().cache_bytes;
  std::vector<Value> values = outputs;
  return apply_rules(RewriteRule::Pass::lower, values, common, counts) ? simplify(values, target, counts) : values;
}

}  // namespace plait

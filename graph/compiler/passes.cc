#include "plait/graph/compiler/passes.h"

#include <algorithm>
#include <unordered_map>

#include "plait/graph/base/machine.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/compiler/node_kernel.h"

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
    if (replaced && replaced.type() != node.type()) origin.fail("a rewrite rule turned ", node, " into ", replaced);
    rewriter.record(node, replaced ? replaced : rewriter.copy(node));
  }
  std::vector<Value> results;
  results.reserve(outputs.size());
  for (const Value& output : outputs) results.push_back(rewriter[output]);
  return results;
}

uint64_t hash_of(const Attribute& attribute) {
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) {
    constexpr int64_t kHashedBytes = 4096;
    const auto length = static_cast<size_t>(std::min(tensor->byte_size(), kHashedBytes));
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(tensor->bytes()), length});
  }
  const auto* integer = std::get_if<int64_t>(&attribute);
  return integer != nullptr ? *integer : std::hash<std::string>()(to_string(attribute));
}

uint64_t hash_of(const Value& node, const std::vector<Value>& inputs) {
  Random hash(std::hash<const Op*>()(&node.op()));
  for (const Value& input : inputs) hash = hash.fork(input.id());
  for (const auto& [name, attribute] : node.attributes()) hash = hash.fork(hash_of(attribute));
  return hash.bits(0);
}

bool is_foldable(const Value& node, const std::vector<Value>& inputs) {
  int64_t elements = 0;
  for (const Value& input : inputs) {
    if (!input.is(constant_op())) return false;
    elements += input.shape().count();
  }
  return !node.shape().batched() && node.shape().count() <= elements && !node.op().is_random();
}

Tensor compute_constant(const Value& node, const std::vector<Value>& inputs, const Target& target) {
  std::vector<Tensor> operands;
  std::vector<const void*> addresses;
  for (const Value& input : inputs) {
    operands.push_back(input.attributes().get<Tensor>("values").to(input.type().dtype(target.precision)));
    addresses.push_back(operands.back().bytes());
  }
  if (node.op().is_view()) return operands[0].reshaped(node.shape().at(1));

  const KernelSpec spec{node, target.precision, target.batch, target.training};
  const Kernel kernel = node_kernel(spec);
  Tensor result = Tensor::uninitialized(node.shape().at(1), spec.dtype());
  const std::shared_ptr<std::byte> scratch = allocate(kernel.scratch_bytes);
  const std::shared_ptr<std::byte> kept = allocate(kernel.kept_bytes);
  try {
    kernel.run({.inputs = addresses.data(),
                .output = result.bytes(),
                .rows = target.batch,
                .batch = target.whole_batch(),
                .scratch = scratch.get(),
                .kept = kept.get()});
  } catch (const Error& error) {
    blame(node, error);
  }
  return result;
}

}  // namespace

std::vector<Value> remove_dead_code(const std::vector<Value>& outputs) {
  return rebuild(outputs, {}, [](const Value&, Rewriter&) { return Value(); });
}

std::vector<Value> merge_common_subexpressions(const std::vector<Value>& outputs) {
  std::unordered_multimap<uint64_t, Value> seen;
  return rebuild(outputs, {}, [&](const Value& node, Rewriter& rewriter) {
    if (node.is(input_op()) || node.is(parameter_op())) return Value();
    const std::vector<Value> inputs = rewriter.inputs(node);
    const uint64_t hash = hash_of(node, inputs);
    for (auto [twin, end] = seen.equal_range(hash); twin != end; ++twin) {
      const Value& earlier = twin->second;
      if (earlier.is(node.op()) && earlier.inputs() == inputs && earlier.attributes() == node.attributes())
        return earlier;
    }
    return seen.emplace(hash, rewriter.copy(node))->second;
  });
}

std::vector<Value> fold_constants(const std::vector<Value>& outputs, const Target& target) {
  return rebuild(outputs, target, [&](const Value& node, Rewriter& rewriter) {
    const std::vector<Value> inputs = rewriter.inputs(node);
    if (!is_foldable(node, inputs)) return Value();
    return rewriter.graph().apply(constant_op(), {}, {{"values", compute_constant(node, inputs, target)}});
  });
}

std::vector<Value> apply_rewrite_rules(const std::vector<Value>& outputs, const Target& target, bool& changed,
                                       RewriteRule::When when) {
  return rebuild(outputs, target, [&](const Value& node, Rewriter& rewriter) {
    for (const RewriteRule::Function rule : RewriteRule::all(when)) {
      if (Value replacement = rule(node, rewriter)) {
        changed = true;
        return replacement;
      }
    }
    return Value();
  });
}

std::vector<Value> simplify(const std::vector<Value>& outputs, const Target& target) {
  constexpr int kMaxRounds = 8;  // In case a user's rules undo one another.
  std::vector<Value> values = outputs;
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = false;
    values = apply_rewrite_rules(merge_common_subexpressions(fold_constants(values, target)), target, changed);
  }
  changed = false;
  values = apply_rewrite_rules(values, target, changed, RewriteRule::When::last);
  return changed ? merge_common_subexpressions(fold_constants(values, target)) : values;
}

}  // namespace plait

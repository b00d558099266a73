#include "plait/graph/rewrite.h"

#include <algorithm>
#include <mutex>

#include "plait/graph/base/fork_safe_mutex.h"
#include "plait/graph/compiler/kernel_choice.h"

namespace plait {
namespace {

/// All rules, in the order of their names.
std::vector<const RewriteRule*>& rule_registry() {
  static std::vector<const RewriteRule*> rules;
  return rules;
}

}  // namespace

Rewriter::Rewriter(const Target& target, const std::vector<Value>& nodes, const std::vector<Value>& outputs)
    : target_(target), copies_(nodes.empty() ? 0 : nodes.back().id() + 1), uses_(copies_.size()), nodes_(nodes) {
  for (const Value& output : outputs) ++uses_[output.id()];
  for (const Value& node : nodes) {
    for (const int input : node.node().inputs) ++uses_[input];
  }
}

std::vector<Value> Rewriter::inputs(const Value& old) const {
  std::vector<Value> values;
  values.reserve(old.input_count());
  for (const int input : old.node().inputs) values.push_back(copies_[input]);
  return values;
}

const std::vector<Value>& Rewriter::readers(const Value& old) const {
  if (readers_.empty()) {
    readers_.resize(uses_.size());
    for (const Value& node : nodes_) {
      for (const int input : node.node().inputs) readers_[input].push_back(node);
    }
    for (size_t id = 0; id < uses_.size(); ++id) readers_[id].resize(uses_[id]);
  }
  return readers_[old.id()];
}

std::optional<KernelCandidate> Rewriter::likely_kernel(const Value& old) const {
  if (!activations_) activations_ = count_activations(nodes_, target_.batch);
  const Partition partition = choose_partition(old, target_, *activations_);
  std::vector<KernelCandidate> candidates =
      rank_candidates(spec_before_tiling(old, target_, partition), target_, partition);
  return candidates.empty() ? std::nullopt : std::optional(std::move(candidates.front()));
}

Value Rewriter::copy(const Value& old) {
  const Value value = graph_.apply(old.op(), inputs(old), old.attributes(), old.node().site);
  return old.name().empty() ? value : graph_.name(old.name(), value);
}

RewriteRule::RewriteRule(std::string name, Pass pass, Function rewrite)
    : name_(std::move(name)), pass_(pass), rewrite_(rewrite) {
  std::vector<const RewriteRule*>& rules = rule_registry();
  const std::lock_guard lock(fork_safe_mutex(&rules));
  rules.insert(std::ranges::upper_bound(rules, name_, {}, &RewriteRule::name_), this);
}

RewriteRule::~RewriteRule() {
  const std::lock_guard lock(fork_safe_mutex(&rule_registry()));
  std::erase(rule_registry(), this);
}

std::vector<const RewriteRule*> RewriteRule::of(Pass pass) {
  const std::lock_guard lock(fork_safe_mutex(&rule_registry()));
  std::vector<const RewriteRule*> rules = rule_registry();
  std::erase_if(rules, [&](const RewriteRule* rule) { return rule->pass_ != pass; });
  return rules;
}

}  // namespace plait

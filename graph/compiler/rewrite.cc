#include "plait/graph/compiler/rewrite.h"

namespace plait {
namespace {

std::vector<RewriteRule::Function>& rule_registry(RewriteRule::When when) {
  static std::vector<RewriteRule::Function> rules[2];
  return rules[static_cast<int>(when)];
}

}  // namespace

Rewriter::Rewriter(const Target& target, const std::vector<Value>& nodes, const std::vector<Value>& outputs)
    : target_(target), copies_(nodes.empty() ? 0 : nodes.back().id() + 1), uses_(copies_.size()) {
  for (const Value& output : outputs) ++uses_[output.id()];
  for (const Value& node : nodes) {
    for (const int input : node.node().inputs) ++uses_[input];
    if (node.shape().batched() && node.input_count() > 0 && !node.op().is_view())
      computed_for_batch_ += node.shape().count(target.batch);
  }
}

std::vector<Value> Rewriter::inputs(const Value& old) const {
  std::vector<Value> values;
  values.reserve(old.input_count());
  for (const int input : old.node().inputs) values.push_back(copies_[input]);
  return values;
}

Value Rewriter::copy(const Value& old) {
  const Value value = graph_.apply(old.op(), inputs(old), old.attributes(), old.node().site);
  return old.name().empty() ? value : graph_.name(old.name(), value);
}

RewriteRule::RewriteRule(Function function, When when) { rule_registry(when).push_back(function); }

const std::vector<RewriteRule::Function>& RewriteRule::all(When when) { return rule_registry(when); }

}  // namespace plait

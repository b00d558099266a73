#include "plait/graph/idiom.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "plait/graph/base/fork_safe_mutex.h"

namespace plait {
namespace {

std::vector<const Idiom*>& idiom_registry() {
  static std::vector<const Idiom*> idioms;
  return idioms;
}

std::vector<const Idiom*> registered_idioms() {
  const std::lock_guard lock(fork_safe_mutex(&idiom_registry()));
  return idiom_registry();
}

/// Lists `last` and the nodes through which it is computed from `operands`, in topological order.
std::vector<Value> nodes_after(const std::vector<Value>& operands, const Value& last) {
  std::map<int, Value> found;
  for (std::vector<Value> waiting{last}; !waiting.empty();) {
    const Value node = std::move(waiting.back());
    waiting.pop_back();
    if (std::ranges::count(operands, node) > 0 || !found.emplace(node.node().id, node).second) continue;
    for (const Value& input : node.inputs()) waiting.push_back(input);
  }
  std::vector<Value> nodes;
  nodes.reserve(found.size());
  for (const auto& [id, node] : found) nodes.push_back(node);
  return nodes;
}

}  // namespace

Idiom::Idiom(std::string name, Function recognize, RewriteRule::Function rewrite)
    : recognize_(recognize), rule_(std::move(name), rewrite) {
  std::vector<const Idiom*>& idioms = idiom_registry();
  const std::lock_guard lock(fork_safe_mutex(&idioms));
  const auto name_of = [](const Idiom* idiom) { return idiom->rule_.name(); };
  idioms.insert(std::ranges::upper_bound(idioms, rule_.name(), {}, name_of), this);
}

Idiom::~Idiom() {
  const std::lock_guard lock(fork_safe_mutex(&idiom_registry()));
  std::erase(idiom_registry(), this);
}

std::vector<Value> Idiom::stand_in_for(const Value& node, FunctionRef<bool(const Value&)> is_source) {
  for (const Idiom* idiom : registered_idioms()) {
    std::vector<Value> operands;
    const Value faster = idiom->recognize_(node, [&](const Value& read) { return operands.emplace_back(read); });
    const auto is_passed_by = [&](const Value& inner) { return inner != node && is_source(inner); };
    if (faster && std::ranges::none_of(nodes_after(operands, node), is_passed_by)) return nodes_after(operands, faster);
  }
  return {};
}

}  // namespace plait

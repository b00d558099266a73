#include "plait/graph/ir/op_registry.h"

#include <link.h>

#include <algorithm>
#include <map>

#include "plait/graph/base/fork_safe_mutex.h"

namespace plait {
namespace {

struct OpRegistry {
  std::map<std::string, const Op*, std::less<>> by_qualified_name;
  std::map<const Op*, std::string> qualified_names;
};

OpRegistry& op_registry() {
  static OpRegistry registry;
  return registry;
}

std::lock_guard<std::mutex> lock_op_registry() { return std::lock_guard(fork_safe_mutex(&op_registry())); }

/// Whether an object lies in the same shared library as the registry.
bool is_in_own_library(const void* object) {
  const auto holds_both = [](dl_phdr_info* library, size_t /*size*/, void* wanted) -> int {
    const auto holds = [&](const void* address) {
      return std::ranges::any_of(std::span(library->dlpi_phdr, library->dlpi_phnum), [&](const auto& segment) {
        const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - library->dlpi_addr - segment.p_vaddr;
        return segment.p_type == PT_LOAD && offset < segment.p_memsz;
      });
    };
    return holds(&op_registry()) && holds(wanted) ? 1 : 0;
  };
  return dl_iterate_phdr(holds_both, const_cast<void*>(object)) != 0;
}

std::string as_custom(std::string_view name) { return std::string(kCustomOpPrefix).append(name); }

}  // namespace

std::string register_op(const Op& op, const std::string& name) {
  const std::string qualified = is_in_own_library(&op) ? name : as_custom(name);
  const auto lock = lock_op_registry();
  OpRegistry& registry = op_registry();
  if (!registry.by_qualified_name.emplace(qualified, &op).second) fail("two ops are named '", name, "'");
  registry.qualified_names[&op] = qualified;
  return registry.by_qualified_name.contains(name) ? qualified : name;
}

void unregister_op(const Op& op) {
  const auto lock = lock_op_registry();
  op_registry().by_qualified_name.erase(op_registry().qualified_names.extract(&op).mapped());
}

std::string qualified_name(const Op& op) {
  const auto lock = lock_op_registry();
  const auto found = op_registry().qualified_names.find(&op);
  if (found == op_registry().qualified_names.end()) fail("a node's op has been destroyed; define ops as globals");
  return found->second;
}

const Op* find_qualified_op(std::string_view name) {
  const auto lock = lock_op_registry();
  const auto found = op_registry().by_qualified_name.find(name);
  return found == op_registry().by_qualified_name.end() ? nullptr : found->second;
}

const Op* find_op(std::string_view name) {
  const Op* op = find_qualified_op(name);
  return op != nullptr ? op : find_qualified_op(as_custom(name));
}

std::vector<const Op*> registered_ops() {
  const auto lock = lock_op_registry();
  std::vector<const Op*> ops;
  for (const auto& [name, op] : op_registry().by_qualified_name) ops.push_back(op);
  std::ranges::sort(ops, {}, &Op::name);
  return ops;
}

}  // namespace plait

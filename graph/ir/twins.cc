#include "plait/graph/ir/twins.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "plait/graph/base/random.h"

namespace plait {
namespace {

uint64_t hash_of_attribute(const Attribute& attribute) {
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) {
    constexpr int64_t kHashedBytes = 4096;
    const auto length = static_cast<size_t>(std::min(tensor->byte_size(), kHashedBytes));
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(tensor->bytes()), length});
  }
  const auto* integer = std::get_if<int64_t>(&attribute);
  return integer != nullptr ? *integer : std::hash<std::string>()(to_string(attribute));
}

}  // namespace

std::vector<int> first_twins(const std::vector<Value>& nodes, FunctionRef<std::optional<int>(const Value&)> class_of) {
  std::vector<int> twins(nodes.empty() ? 0 : nodes.back().node().id + 1);
  std::iota(twins.begin(), twins.end(), 0);
  const auto twin_of = [&](int id) { return twins[id]; };
  std::unordered_multimap<uint64_t, const Value*> seen;
  for (const Value& value : nodes) {
    const std::optional<int> own_class = class_of(value);
    if (!own_class) continue;
    const Node& node = value.node();
    Random hash(std::hash<const Op*>()(node.op));
    for (const int input : node.inputs) hash = hash.fork(twins[input]);
    for (const auto& [name, attribute] : node.attributes) hash = hash.fork(hash_of_attribute(attribute));
    const auto [begin, end] = seen.equal_range(hash.bits(0));
    const auto twin = std::find_if(begin, end, [&](const auto& entry) {
      const Node& earlier = entry.second->node();
      return earlier.op == node.op && class_of(*entry.second) == own_class &&
             std::ranges::equal(earlier.inputs, node.inputs, {}, twin_of, twin_of) &&
             earlier.attributes == node.attributes;
    });
    if (twin == end) {
      seen.emplace(hash.bits(0), &value);
    } else {
      twins[node.id] = twin->second->node().id;
    }
  }
  return twins;
}

}  // namespace plait

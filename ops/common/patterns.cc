#include "plait/ops/common/patterns.h"

#include <set>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/model.h"

namespace plait {
namespace {

bool follows_from_constants(const Value& value) {
  std::set<int> seen;
  for (std::vector<Value> waiting{value}; !waiting.empty();) {
    const Value node = std::move(waiting.back());
    waiting.pop_back();
    if (node.is(constant_op()) || !seen.insert(node.node().id).second) continue;
    if (node.input_count() == 0 || node.shape().batched() || node.is(if_training_op()) || is_random(node)) return false;
    for (const Value& input : node.inputs()) waiting.push_back(input);
  }
  return true;
}

}  // namespace

std::optional<Tensor> known_elements(const Value& value, DType precision) {
  if (!follows_from_constants(value)) return std::nullopt;
  Graph graph;
  const Value copy = copy_into(graph, {value}).front();
  return Model(graph, {.precision = precision, .execution = {.threads = 1, .plain = true}}).eval(copy);
}

std::optional<double> known_number(const Value& value) {
  if (value.is(constant_op())) return constant_number(value);
  if (value.shape().count() != 1) return std::nullopt;
  const std::optional<Tensor> elements = known_elements(value, DType::float64);
  return elements ? std::optional(elements->item()) : std::nullopt;
}

std::optional<std::pair<Value, double>> with_number(const Value& node, const Op& op) {
  if (!node.is(op)) return std::nullopt;
  for (const size_t side : {0, 1}) {
    if (node.input(side).shape() != node.shape()) continue;
    if (const std::optional<double> number = known_number(node.input(1 - side))) return {{node.input(side), *number}};
  }
  return std::nullopt;
}

}  // namespace plait

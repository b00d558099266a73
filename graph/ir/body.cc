#include "plait/graph/ir/body.h"

#include <algorithm>
#include <ostream>

#include "plait/graph/ir/subgraph.h"
#include "plait/graph/op.h"

namespace plait {

struct Body::Data {
  std::vector<Value> arguments;
  std::vector<Value> results;
  std::vector<Value> nodes;
  int depth = 1;
};

Body::Body(std::vector<Value> results) {
  if (results.empty()) fail("a body has no results");
  const Graph graph = results.front().graph();
  if (!graph.parameters().empty()) fail("a body cannot have parameters of its own");
  Data data{graph.inputs(), std::move(results), graph.inputs()};
  for (const Value& node : ancestors(data.results)) {
    if (!std::ranges::binary_search(data.arguments, node.id(), {}, &Value::id)) data.nodes.push_back(node);
    for (const auto& [name, attribute] : node.attributes()) {
      if (const auto* inner = std::get_if<Body>(&attribute)) data.depth = std::max(data.depth, inner->data_->depth + 1);
    }
  }
  if (data.depth > kMaxDepth) fail("loops may lie inside one another ", kMaxDepth, " deep, and no deeper");
  data_ = std::make_shared<const Data>(std::move(data));
}

const std::vector<Value>& Body::arguments() const { return data_->arguments; }
const std::vector<Value>& Body::results() const { return data_->results; }
const std::vector<Value>& Body::nodes() const { return data_->nodes; }

bool Body::operator==(const Body& other) const {
  return data_ == other.data_ || Subgraph(results()) == Subgraph(other.results());
}

std::ostream& operator<<(std::ostream& out, const Body& body) {
  for (const Value& node : body.nodes()) {
    out << node.id() << '=' << node.op().name() << '(';
    for (const int input : node.node().inputs) out << input << ' ';
    for (const auto& [name, attribute] : node.attributes()) out << name << ':' << to_string(attribute) << ' ';
    out << ") ";
  }
  out << "->";
  for (const Value& result : body.results()) out << ' ' << result.id();
  return out;
}

}  // namespace plait

#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "plait/graph/ir/attributes.h"
#include "plait/graph/ir/init.h"
#include "plait/graph/ir/shape.h"

namespace plait {

class Graph;
class Op;
struct GraphData;

/// The line that built a node. A node read from a file has none.
using Site = std::source_location;

/// One application of an op. Its inputs are earlier nodes of the same graph, so ids are in an order fit to run.
struct Node {
  const Op* op = nullptr;
  std::vector<int> inputs;
  Attributes attributes;
  Type type;
  std::string name;
  Site site;
  Initializer initializer;  ///< Of a parameter.
};

/// A handle to a node's result. It keeps its graph alive.
class Value {
 public:
  Value() = default;
  Value(std::shared_ptr<GraphData> graph, int id) : graph_(std::move(graph)), id_(id) {}

  /// False for a default-constructed Value.
  explicit operator bool() const { return graph_ != nullptr; }

  Graph graph() const;
  int id() const { return id_; }
  const Node& node() const;

  const Op& op() const { return *node().op; }
  bool is(const Op& op) const { return node().op == &op; }
  const Attributes& attributes() const { return node().attributes; }
  const Type& type() const { return node().type; }
  const Shape& shape() const { return node().type.shape; }
  int rank() const { return shape().rank(); }
  /// Empty unless the value was given one.
  const std::string& name() const { return node().name; }

  size_t input_count() const { return node().inputs.size(); }
  Value input(size_t index) const { return {graph_, node().inputs.at(index)}; }
  std::vector<Value> inputs() const;

  /// Whether both are the same node. To compare elements, see `equal`.
  bool operator==(const Value& other) const = default;

 private:
  std::shared_ptr<GraphData> graph_;
  int id_ = -1;
};

/// How messages refer to a value: its name, or else its op, and its shape. "w1 [64, 25]".
std::ostream& operator<<(std::ostream& out, const Value& value);

/// "edges.cc:9: ", or nothing for an empty site.
std::string message_prefix(Site site);

/// A Value as the argument of a builder function. The conversion notes the caller's line for messages.
struct Arg : Value {
  Arg(Value value, Site caller = Site::current()) : Value(std::move(value)), site(caller) {}

  Site site;
};

/// An argument that may also be a plain number, as in `2 * x`.
struct Operand {
  Operand(Value given, Site caller = Site::current()) : value(std::move(given)), site(caller) {}
  Operand(const Arg& given) : value(given), site(given.site) {}
  Operand(double given, Site caller = Site::current()) : number(given), is_number(true), site(caller) {}

  Value value;
  double number = 0;
  bool is_number = false;
  Site site;
};

}  // namespace plait

#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "plait/graph/ir/attributes.h"
#include "plait/graph/ir/init.h"
#include "plait/graph/ir/shape.h"

namespace plait {

class Graph;
class Op;
class GraphData;
struct NodeEntry;

/// The line that built a node, in C++ or in another language. A node read from a file has none.
class Site {
 public:
  constexpr Site() = default;
  /// The file's name must last as long as the process.
  constexpr Site(const char* file_name, uint32_t line) : file_name_(file_name), line_(line) {}
  constexpr Site(std::source_location place) : Site(place.file_name(), place.line()) {}

  /// As a default argument, this gives the caller's line.
  static constexpr Site current(const char* file_name = __builtin_FILE(), uint32_t line = __builtin_LINE()) {
    return {file_name, line};
  }

  constexpr const char* file_name() const { return file_name_; }
  constexpr uint32_t line() const { return line_; }

 private:
  const char* file_name_ = "";
  uint32_t line_ = 0;
};

/// One application of an op. Its inputs are nodes of the same graph with lower ids, so ids are a topological order.
struct Node {
  const Op* op = nullptr;
  std::vector<int> inputs;
  Attributes attributes;
  Type type;
  std::string name;
  Site site;
  Initializer initializer;  ///< Only a parameter has one.
  int id = -1;              ///< It is unique while a Value refers to the node. To keep an id longer, ask `Value::id`.
};

/// A handle to a node's result. It keeps the node and its graph alive.
class Value {
 public:
  Value() = default;
  Value(const Value& other) : Value(other.graph_, other.entry_) {}
  Value(Value&& other) noexcept : graph_(std::move(other.graph_)), entry_(std::exchange(other.entry_, nullptr)) {}
  Value& operator=(Value other) noexcept;
  ~Value();

  /// A default-constructed Value is empty, and converts to false.
  explicit operator bool() const { return graph_ != nullptr; }

  Graph graph() const;
  /// The node's position, for `Graph::at`. A node whose id was asked for stays in its graph for good.
  int id() const;
  const Node& node() const;

  const Op& op() const { return *node().op; }
  bool is(const Op& op) const { return node().op == &op; }
  const Attributes& attributes() const { return node().attributes; }
  const Type& type() const { return node().type; }
  const Shape& shape() const { return node().type.shape; }
  int rank() const { return shape().rank(); }
  /// The name is empty unless the value was given one.
  const std::string& name() const { return node().name; }

  size_t input_count() const { return node().inputs.size(); }
  Value input(size_t index) const;
  std::vector<Value> inputs() const;

  /// Whether both are the same node. To compare elements, see `equal`.
  bool operator==(const Value& other) const = default;

 private:
  friend class GraphData;

  Value(std::shared_ptr<GraphData> graph, NodeEntry* entry);

  std::shared_ptr<GraphData> graph_;
  NodeEntry* entry_ = nullptr;
};

/// Prints a value as messages refer to it, by its name or else its op, and its shape: "w1 [64, 25]".
std::ostream& operator<<(std::ostream& out, const Value& value);

/// The start of a message about a site, such as "edges.cc:9: ". It is empty for an empty site.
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

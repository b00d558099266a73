#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "plait/graph/graph.h"

namespace plait {

enum class NodeLifetime : uint8_t {
  fresh,      ///< The node is new. Making a Model of its graph makes it permanent, and `eval` makes it temporary.
  temporary,  ///< The node is removed once no handle and no other node refers to it.
  permanent,  ///< The node is never removed, so its references are not counted.
};

/// A node as its graph stores it. Handles point straight at it, so reading a node takes no lock.
struct NodeEntry {
  bool is(NodeLifetime wanted) const { return lifetime.load(std::memory_order_relaxed) == wanted; }

  void add_reference() {
    if (!is(NodeLifetime::permanent)) references.fetch_add(1, std::memory_order_relaxed);
  }

  void make_permanent() {
    if (!is(NodeLifetime::permanent)) lifetime = NodeLifetime::permanent;
  }

  Node node;
  std::vector<NodeEntry*> inputs;
  uint64_t serial = 0;  ///< No other node of any graph ever has this number.
  uint64_t origin = 0;  ///< The serial of the node that this one is a copy of, or its own.
  std::atomic<int> references = 0;
  std::atomic<NodeLifetime> lifetime = NodeLifetime::fresh;
};

/// The storage that the handles Graph and Value share.
///
/// A loop over `model.eval(mean(h))` adds nodes in every round. So `eval` makes fresh nodes temporary, and they leave
/// the graph with their last handle. A node is permanent if anything else could lead back to it: a name, a mark as the
/// loss, or an id that was handed out. Later nodes reuse the ids that fall vacant.
class GraphData : public std::enable_shared_from_this<GraphData> {
 public:
  /// `constant_op` makes the nodes that fill vacant ids.
  explicit GraphData(const Op& constant_op) : constant_op_(&constant_op) {}

  static GraphData& of(const Graph& graph) { return *graph.data_; }
  /// The value must not be empty.
  static NodeEntry& entry_of(const Value& value) { return *value.entry_; }

  // Any number of threads may call the following at once.

  /// Adds a node that has been checked, and sets its id and its inputs' ids. Unless it `goes_last`, it takes the
  /// first vacant id after those of its inputs.
  Value add(Node node, const std::vector<Value>& inputs, bool goes_last);
  void drop_reference(NodeEntry& entry);
  void make_fresh_nodes(NodeLifetime lifetime);

  int size() const;
  /// A vacant id reads as the constant 0, here and in `nodes`.
  Value at(int id);
  /// All nodes in the order of their ids, or only those of one op. This makes none of them permanent.
  std::vector<Value> nodes(const Op* op = nullptr);

  /// The attribute "stream" of a node of a random op, which picks the node's random numbers.
  static std::optional<int64_t> stream_of(const Node& node);
  bool uses_stream(int64_t stream) const;
  int64_t unused_stream() const;

  /// A graph with the same ids, whose nodes are all permanent.
  std::shared_ptr<GraphData> clone();

  // The rest has no lock, so no thread may use the graph while another changes it.

  /// Gives a named value a name that is free. A model finds parameters by name, so none may be made of the graph yet.
  void rename(const Value& value, const std::string& name);

  std::map<std::string, int, std::less<>> names;
  std::vector<std::pair<std::string, int>> outputs;
  std::set<std::string> output_names;
  int loss = -1;

 private:
  // The caller of these holds the lock.
  NodeEntry& place(Node node, int id);
  Value value_at(int id);
  void remove_if_unused(NodeEntry& entry);

  const Op* constant_op_;
  std::vector<std::unique_ptr<NodeEntry>> entries_;  // An id is a position here. A vacant one holds null.
  std::set<int> vacant_ids_;
  std::vector<NodeEntry*> fresh_;
  std::multiset<int64_t> streams_;
};

}  // namespace plait

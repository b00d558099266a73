#pragma once

#include <iosfwd>
#include <memory>
#include <vector>

namespace plait {

class Value;

/// A small graph that a node holds as an attribute, such as the cell of a scan. Its arguments are its graph's inputs.
/// Copies share that graph, so nobody may add to it.
class Body {
 public:
  static constexpr int kMaxDepth = 8;  ///< Bodies may lie inside one another this deep.

  /// Takes over the graph of `results`, which must have no parameters.
  explicit Body(std::vector<Value> results);

  const std::vector<Value>& arguments() const;
  const std::vector<Value>& results() const;
  /// The arguments, and then all else that the results are computed from, in topological order.
  const std::vector<Value>& nodes() const;

  /// Whether both compute the same in the same way.
  bool operator==(const Body& other) const;

 private:
  struct Data;

  std::shared_ptr<const Data> data_;
};

/// Lists the nodes on one line.
std::ostream& operator<<(std::ostream& out, const Body& body);

}  // namespace plait

#pragma once

#include <vector>

#include "plait/graph/graph.h"

namespace plait {

/// A snapshot of how some values are computed, which does not keep their nodes alive. An expression that is built a
/// second time gives an equal snapshot.
class Subgraph {
 public:
  /// All inputs of the values' graph are included, since an input that is not needed can still tell the batch size.
  explicit Subgraph(const std::vector<Value>& values);

  /// Builds the values in a new graph. Its parameters have no initializers.
  std::vector<Value> build() const;

  bool operator==(const Subgraph& other) const;

 private:
  std::vector<Node> nodes_;  // Their inputs are positions in this list.
  std::vector<int> results_;
};

}  // namespace plait

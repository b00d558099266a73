#pragma once

#include <functional>
#include <vector>

#include "plait/graph/graph.h"

namespace plait {

struct CellResult {
  std::vector<Value> states;
  std::vector<Value> outputs;
};

/// One position of a loop: from the states so far and this position's inputs, it makes the next states and any outputs.
using Cell = std::function<CellResult(const std::vector<Value>& states, const std::vector<Value>& inputs)>;

struct ScanOptions {
  bool reverse = false;  ///< Whether to start at the last position. Outputs stay at the positions of their inputs.
  int64_t length = 0;    ///< The number of positions, which is needed only if there is no sequence.
};

/// Runs a cell along the second axis of `sequences`, which are [batch, time, ...], from the states `initial`, which are
/// [batch, ...]. It returns the last states, and each output as [batch, time, ...].
///
/// The cell is called once, to build its nodes. It may read any value of the graph, such as a parameter, and must treat
/// the rows of the batch independently. The size of the graph does not depend on the length.
CellResult scan(const Cell& cell, const std::vector<Value>& initial, const std::vector<Value>& sequences,
                const ScanOptions& options = {}, Site site = Site::current());

}  // namespace plait

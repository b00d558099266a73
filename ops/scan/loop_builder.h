#pragma once

#include <vector>

#include "plait/ops/scan/scan.h"

namespace plait {

/// One position of a loop, written as ordinary nodes, and the values outside the loop that some of those stand for.
/// The nodes may be in the outer graph or in one of their own.
struct Trace {
  struct Link {
    Value inside;
    Value outside;
  };

  std::vector<Link> states;        ///< Each is linked to its initial value.
  std::vector<Value> next_states;  ///< There is one for each state.
  std::vector<Link> sequences;     ///< Each is linked to its stack, of the type that `stack_type` gives.
  std::vector<Link> captures;      ///< Each is linked to a value that is the same at all positions.
  /// An output with rows is stacked over time. One without rows is summed over time, and must be linear in the sums
  /// over rows that it is made of, as a gradient is.
  std::vector<Value> outputs;

  int64_t inner_rows = 1;  ///< The first axis of a state is `batch` times this inside,
  int64_t outer_rows = 1;  ///< and `batch` times this outside.
  int64_t length = 1;
  bool reverse = false;
};

/// Builds the loop in `graph`, and returns its last states and its outputs. Only what the recurrence needs goes into a
/// scan node. Products of the sequences alone come before it, and whatever only the outputs need comes after it, both
/// on all positions at once.
CellResult build_loop(Graph graph, const Trace& trace);

}  // namespace plait

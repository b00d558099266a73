#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// The op behind `scan`. Its inputs are the initial states, the sequences, and the values that the body captures. The
/// body takes the same as arguments, without the time axis, and its first results are the next states.
///
/// The op's results are the last states, and then a stack over time of every node of the body that has rows. Only those
/// that are read get computed. So a gradient finds whatever it needs of the forward pass in the same node.
const Op& scan_op();

/// A scan node's settings.
struct ScanNode {
  static constexpr int64_t kMaxLength = 10'000'000;

  ScanNode(const Body& cell, const Attributes& attributes);
  explicit ScanNode(const Attributes& attributes) : ScanNode(attributes.get<Body>("body"), attributes) {}

  /// The nodes of the body that have stacks, in the order of the results.
  std::vector<Value> stacked_nodes() const;

  const Body& body;
  size_t states;
  size_t sequences;
  int64_t length;
  bool reverse;
  int64_t rows;  ///< One row of the batch is this many of the body's rows, as when a state is [batch * 5, 8].
};

/// The type of the stack of a body's node. A row of the batch comes before time, and time before the node's own rows.
Type stack_type(const Type& step, int64_t rows, int64_t length);

/// Without a target, this is the reference kernel.
Kernel scan_kernel(const KernelSpec& spec, const Target* target);

/// See `Op::gradients`.
std::vector<Value> scan_gradients(const Value& node, const std::vector<Value>& upstreams,
                                  const std::vector<bool>& needed);

}  // namespace plait

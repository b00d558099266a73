#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// An op that exists for its kernel's speed, and that can also write itself with simpler ops. That form serves for the
/// gradients that it has no kernel for, and for export.
class ComposedOp : public Op {
 public:
  using Op::Op;

  /// The results of a node with these inputs and attributes, built from simpler ops.
  virtual std::vector<Value> composed(const std::vector<Value>& inputs, const Attributes& attributes) const = 0;

  Value gradient(const Value& node, const Value& upstream, size_t index) const final;
  /// By default these are the gradients of the composed form.
  std::vector<Value> gradients(const Value& node, const std::vector<Value>& upstreams,
                               const std::vector<bool>& needed) const override;
};

}  // namespace plait

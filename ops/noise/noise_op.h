#pragma once

#include "plait/graph/op.h"

namespace plait {

/// An op that disturbs its one input at random in training, and is absent from other programs. The attribute "stream"
/// picks its random numbers: a node and its gradient share one, and other nodes do not.
class NoiseOp : public Op {
 public:
  using Op::Op;

  /// Appends a node with a stream of its own.
  Value disturb(const Arg& x, Attributes attributes) const;

  Type infer(const Application& application) const final;
  BatchRule batch_rule(const Value& /*node*/) const final { return BatchRule::row_wise; }
  Kernel kernel(const KernelSpec& spec) const final;
  bool is_random() const final { return true; }

 private:
  virtual void check(const Value& x, const Attributes& attributes) const = 0;

  /// Its calls get the node's own `random`, and a `first_row` of 0 if the node has no rows.
  virtual Kernel training_kernel(const KernelSpec& spec) const = 0;
};

}  // namespace plait

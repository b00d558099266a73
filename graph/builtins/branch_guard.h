#pragma once

#include <vector>

#include "plait/graph/value.h"

namespace plait {

/// Keeps the gradient of a branch of `if_training` out of the programs that do not take that branch. Passing zeros
/// through the branch would not do: that costs as much as any gradient, and zero times infinity is NaN.
class BranchGuard {
 public:
  /// `outputs` are the values that are being differentiated.
  explicit BranchGuard(const std::vector<Value>& outputs);

  /// The gradient that `node` passes to one of its inputs, made zero in the programs that do not compute `node`.
  Value operator()(const Value& node, Value gradient) const;

  /// A number that two nodes share if the same programs compute them.
  int programs_of(const Value& node) const {
    return (in_training_[node.node().id] ? 1 : 0) + (in_inference_[node.node().id] ? 2 : 0);
  }

 private:
  std::vector<bool> in_training_;  // Both are indexed by id.
  std::vector<bool> in_inference_;
};

}  // namespace plait

#pragma once

#include "plait/models/layers.h"

namespace plait {

struct Classifier {
  Value logits;
  Value loss;
};

/// Cross-entropy of x·W plus weight decay. It has no bias, and `softmax.weights` start at 0.005·N(0, 1).
Classifier softmax_regression(const Arg& x, const Value& labels, int64_t classes, double decay = 1e-4);

/// Sigmoid layers `hidden1`, `hidden2`, ... of the given sizes, then the linear layer `output`.
Value perceptron(const Arg& x, const Dims& hidden, int64_t outputs);

/// Cross-entropy of `logits`, in which a single column is the logit of class 1 against class 0.
Value cross_entropy(const Arg& logits, const Value& labels);

/// One column for each class, also from a single logit.
Value class_probabilities(const Arg& logits);

}  // namespace plait

#pragma once

#include "plait/models/layers.h"

namespace plait {

struct Classifier {
  Value logits;
  Value loss;
};

/// Builds the logits x·W, without a bias, and their cross-entropy plus weight decay. W, `softmax.weights`, starts at
/// 0.005·N(0, 1).
Classifier softmax_regression(const Arg& x, const Value& labels, int64_t classes, double decay = 1e-4);

/// Builds the sigmoid layers `hidden1`, `hidden2`, ... of the given sizes, then the linear layer `output`.
Value perceptron(const Arg& x, const Dims& hidden, int64_t outputs);

/// The probability of each class. A single column of logits gives two classes.
Value class_probabilities(const Arg& logits);

}  // namespace plait

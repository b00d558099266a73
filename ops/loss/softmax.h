#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// All of these work along the last axis, and are stable for huge logits.

Value softmax(const Arg& logits);
Value log_softmax(const Arg& logits);

/// The negative log likelihood, -log_softmax(logits) at each row's label. It has one number for each of the integer
/// `labels`. A run throws if a label is not a class. Its node is "label_surprise".
Value label_surprise(const Arg& logits, const Value& labels);

/// A new last axis of size `classes`, which is 1 at the label and 0 elsewhere.
Value one_hot(const Arg& labels, int64_t classes);

// Code that looks for these nodes in a graph asks `node.is(op)`.
const Op& softmax_op();
const Op& log_softmax_op();
const Op& label_surprise_op();

}  // namespace plait

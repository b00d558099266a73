#pragma once

#include <optional>
#include <vector>

#include "plait/graph/builtins/builtins.h"

namespace plait {

// Each loss is a scalar. The first two are PyTorch's, and take the mean over all positions.

struct CrossEntropyOptions {
  std::vector<double> class_weights;     ///< It is empty, or has one weight for each class.
  double label_smoothing = 0;            ///< This share of each target is spread evenly over the classes.
  std::optional<int64_t> ignored_label;  ///< Positions with this label do not count. It need not be a class.
};

/// The cross-entropy over the last axis of `logits`, where a single column is the logit of class 1 against class 0.
/// `targets` are integer labels, or probabilities shaped like the logits. With labels, the sum is divided by that of
/// their classes' weights, and is 0 if no position counts.
Value cross_entropy(const Arg& logits, const Value& targets, const CrossEntropyOptions& options = {});

/// The mean of d²/2 where |d| ≤ delta, and of delta·(|d| - delta/2) elsewhere, for d = y - target.
Value huber_loss(const Arg& y, const Value& target, double delta = 1);

// Below, m is the size of the first axis, so a loss is a mean over the rows and a sum within each.

/// -Σ log softmax(logits)[label] / m. `targets` are integer labels, or reals shaped like the logits: probabilities.
Value softmax_cross_entropy(const Arg& logits, const Value& targets);

/// -Σ (t·log σ(z) + (1 - t)·log(1 - σ(z))) / m, for logits z. `targets` are reals from 0 to 1, or integer labels 0
/// and 1.
Value binary_cross_entropy(const Arg& logits, const Value& targets);

/// Σ‖y - target‖² / 2m. The shapes must be equal.
Value squared_error(const Arg& y, const Value& target);

/// Σ KL(target ‖ a unit's mean activation over the whole batch). It stays finite when a unit saturates.
Value kl_sparsity(const Arg& activations, double target);

/// Σ|x|.
Value l1(const Arg& x);

/// Σ√(x² + epsilon).
Value smooth_l1(const Arg& x, double epsilon);

/// Σx² / 2.
Value l2(const Arg& x);

}  // namespace plait

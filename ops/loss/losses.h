#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// Each loss is a scalar. m is the size of the first axis, so a loss is a mean over the rows and a sum within each.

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

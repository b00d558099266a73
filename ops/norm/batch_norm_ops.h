#pragma once

#include <cmath>
#include <optional>

#include "plait/graph/builtins/builtins.h"

// Rewrite rules make these ops of a batch norm and its gradient, so that each pass over the maps is one kernel. The
// channels are on the last axis of `x`, and each coefficient is a vector with a number for each of them.
namespace plait {

/// The function (x - pivot)·factor + shift, plus the residual if there is one, clipped to the limits.
struct Normalization {
  Value x;
  Value pivot;
  Value factor;
  Value shift;
  Value residual;
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

/// The gradient that arrives at a normalization of `x` about `pivot`. If `factor` and `shift` are both given, it is
/// *gated*: it counts as zero wherever that normalization is beyond its limits.
struct NormalizationGradient {
  Value upstream;
  Normalization of;
};

/// The rows of `batch_moments`.
enum class Moment : uint8_t {
  count,
  pivot,       ///< The mean, rounded to the precision.
  deviations,  ///< The sum of x - pivot.
  squares,     ///< The sum of (x - pivot)².
};

/// Gives [4, channels] in one pass over `x`, accurately however large the mean is.
Value batch_moments(const Value& x);

Value batch_norm_apply(const Normalization& normalization);
/// The parts of a node that `batch_norm_apply` made.
std::optional<Normalization> normalization_of(const Value& node);

/// Gives [2, channels]: the sums of the gradient g, and of g·(x - pivot).
Value batch_norm_sums(const NormalizationGradient& gradient);

/// Gives g·factor + (x - pivot)·slope + offset.
Value batch_norm_backward(const NormalizationGradient& gradient, const Value& slope, const Value& offset);

}  // namespace plait

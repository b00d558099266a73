#pragma once

#include "plait/graph/builtins/builtins.h"

namespace plait {

// The features, or channels, are on the last axis. Epsilon is added to the variance before its root is taken. The
// results are accurate even where the mean is far larger than the deviation.

inline constexpr double kNormEpsilon = 1e-5;
inline constexpr double kRmsNormEpsilon = 0x1p-23;  ///< This is the resolution of float32, as in PyTorch.

/// Gives `x` a mean of 0 and a variance of 1 over `axes`, or over all axes if none are listed.
Value standardize(const Arg& x, const Dims& axes = {-1}, double epsilon = kNormEpsilon);

struct BatchNormOptions {
  double momentum = 0.1;  ///< The weight of each new batch in the running statistics.
  double epsilon = kNormEpsilon;
};

/// Standardizes each channel, then scales and shifts it. Training uses the batch's statistics over all other axes, and
/// moves the two states towards its mean and its unbiased variance. Inference uses the states.
Value batch_norm(const Arg& x, const Value& scale, const Value& shift, const Value& running_mean,
                 const Value& running_variance, const BatchNormOptions& options = {});

/// Standardizes over as many of the last axes as `scale` has, then scales and shifts.
Value layer_norm(const Arg& x, const Value& scale, const Value& shift, double epsilon = kNormEpsilon);

/// Standardizes each row's groups of neighbouring channels over all their positions, then scales and shifts each
/// channel.
Value group_norm(const Arg& x, const Value& scale, const Value& shift, int64_t groups, double epsilon = kNormEpsilon);

/// Divides by the root mean square over as many of the last axes as `scale` has, then scales.
Value rms_norm(const Arg& x, const Value& scale, double epsilon = kRmsNormEpsilon);

}  // namespace plait

#include "plait/ops/norm/norm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plait/graph/base/function_ref.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/norm/row_norm.h"
#include "plait/ops/reduce/reduce.h"

namespace plait {
namespace {

/// The mean and the variance of some `x`, by the corrected two-pass algorithm.
///
/// The first pass gives a pivot near the mean, and subtracting it loses no digits. The second finds the mean and the
/// variance of the deviations from it. No result depends on the pivot beyond rounding, so it needs no gradient, and the
/// backward pass has only one round of sums.
struct Moments {
  /// `average` takes means of a value shaped like `x`, and gives them a shape that broadcasts against it.
  Moments(Value deviations_from_pivot, FunctionRef<Value(const Value&)> average)
      : deviations(std::move(deviations_from_pivot)),
        offset(average(deviations)),
        variance(maximum(average(square(deviations)) - square(offset), 0)) {}

  /// Standardizes, scales and shifts, in one multiplication and one addition for each element.
  Value normalized(const Value& scale, const Value& shift, double epsilon) const {
    const Value factor = scale / sqrt(variance + epsilon);
    return deviations * factor + (shift - offset * factor);
  }

  Value deviations;
  Value offset;  ///< The mean is the pivot plus this.
  Value variance;
};

Dims axes_between(int first, int end) {
  Dims axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

void check_epsilon(const Composite& composite, double epsilon) {
  if (!(epsilon >= 0 && std::isfinite(epsilon))) composite.fail("epsilon must be finite and at least 0, not ", epsilon);
}

/// Checks that each of `values` has the shape of the last `count` axes of `x`.
void check_trailing(const Composite& composite, const Value& x, int count, std::initializer_list<Value> values) {
  for (const Value& value : values) {
    if (!value) composite.fail("an argument is an empty Value");
    const Shape& shape = value.shape();
    if (count < 1 || count > x.rank() || shape.rank() != count || shape.batched() ||
        !std::equal(shape.rbegin(), shape.rend(), x.shape().rbegin())) {
      composite.fail(value, " needs one element for each feature of ", x);
    }
  }
}

void check_channels(const Composite& composite, const Value& x, std::initializer_list<Value> values) {
  if (x.rank() < 2) composite.fail(x, " is not [batch, ..., channels]");
  check_trailing(composite, x, 1, values);
}

/// Corrects the variance of each channel of `x` for having been measured from its own mean. A single element says
/// nothing about the variance, and gives `fallback`.
Value unbiased(const Value& variance, const Value& x, const Value& fallback) {
  Graph graph = x.graph();
  const int64_t fixed_count = x.shape().count() / variance.shape().count();
  Value count = graph.constant(static_cast<double>(fixed_count));
  for (const Dim dim : x.shape()) count = dim.batched ? count * graph.batch_size() : count;
  return where(count > 1, variance * (count / maximum(count - 1, 1)), fallback);
}

/// Normalizes over as many of the last axes as `scale` has, by joining them.
Value normalize_trailing(const Value& x, const Value& scale, const Value& shift, double epsilon) {
  if (scale.rank() == 1) return normalize_rows(x, scale, shift, epsilon);
  Shape joined(x.shape().begin(), x.shape().end() - scale.rank());
  joined.emplace_back(scale.shape().count());
  const Value y =
      normalize_rows(reshape(x, joined), reshape(scale, {-1}), shift ? reshape(shift, {-1}) : shift, epsilon);
  return reshape(y, x.shape());
}

}  // namespace

Value standardize(const Arg& x, const Dims& axes, double epsilon) {
  const Composite composite("standardize", x);
  check_epsilon(composite, epsilon);
  const auto average = [&](const Value& value) { return mean(value, axes, true); };
  const Moments moments(x - stop_gradient(average(x)), average);
  return (moments.deviations + -moments.offset) * (1 / sqrt(moments.variance + epsilon));
}

Value batch_norm(const Arg& x, const Value& scale, const Value& shift, const Value& running_mean,
                 const Value& running_variance, const BatchNormOptions& options) {
  const Composite composite("batch_norm", x);
  check_epsilon(composite, options.epsilon);
  check_channels(composite, x, {scale, shift, running_mean, running_variance});
  if (!(options.momentum >= 0 && options.momentum <= 1)) {
    composite.fail("the momentum must be from 0 to 1, not ", options.momentum);
  }
  const auto average = [axes = axes_between(0, x.rank() - 1)](const Value& value) { return mean(value, axes); };
  const Value pivot = stop_gradient(average(x));
  const Moments of_batch(x - if_training(pivot, running_mean), average);
  Moments used = of_batch;
  used.offset = if_training(of_batch.offset, 0);
  used.variance = if_training(of_batch.variance, running_variance);
  Value y = used.normalized(scale, shift, options.epsilon);

  if (options.momentum > 0) {
    // A derivative of `y` is computed from the deviations, but not from `y` itself.
    const UpdateOptions running{.rate = options.momentum, .with = of_batch.deviations};
    x.graph().update(running_mean, pivot + of_batch.offset, running);
    x.graph().update(running_variance, unbiased(of_batch.variance, x, running_variance), running);
  }
  return y;
}

Value layer_norm(const Arg& x, const Value& scale, const Value& shift, double epsilon) {
  const Composite composite("layer_norm", x);
  check_epsilon(composite, epsilon);
  const int count = scale ? scale.rank() : 0;
  check_trailing(composite, x, count, {scale, shift});
  return normalize_trailing(x, scale, shift, epsilon);
}

Value group_norm(const Arg& x, const Value& scale, const Value& shift, int64_t groups, double epsilon) {
  const Composite composite("group_norm", x);
  check_epsilon(composite, epsilon);
  check_channels(composite, x, {scale, shift});
  const int64_t channels = scale.shape().count();
  if (groups < 1 || channels % groups != 0) composite.fail("the channels of ", x, " do not make ", groups, " groups");

  // Averaging each channel first keeps the sums over many elements on whole vectors of channels.
  const auto average = [&](const Value& value) {
    const Value by_channel = x.rank() == 2 ? value : mean(value, axes_between(1, x.rank() - 1), true);
    const Value grouped = reshape(by_channel, {x.shape()[0], groups, channels / groups});
    return reshape(broadcast_to(mean(grouped, {2}, true), grouped.shape()), by_channel.shape());
  };
  return Moments(x - stop_gradient(average(x)), average).normalized(scale, shift, epsilon);
}

Value rms_norm(const Arg& x, const Value& scale, double epsilon) {
  const Composite composite("rms_norm", x);
  check_epsilon(composite, epsilon);
  const int count = scale ? scale.rank() : 0;
  check_trailing(composite, x, count, {scale});
  return normalize_trailing(x, scale, {}, epsilon);
}

}  // namespace plait

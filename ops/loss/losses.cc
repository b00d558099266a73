#include "plait/ops/loss/losses.h"

#include <cmath>

#include "plait/ops/elementwise/activations.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/exponential.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/loss/softmax.h"
#include "plait/ops/reduce/reduce.h"
#include "plait/ops/reduce/reduced_axes.h"

namespace plait {
namespace {

/// Sums within each row, and averages over the rows. Its gradient does not wait for the sum.
Value sum_per_row(const Value& terms) {
  return terms.rank() == 0 ? terms : divide_by_count(sum(terms), {terms.shape().front()});
}

/// Broadcasting [batch, 1] against [batch] would silently compare each row with all the others.
void expect_equal_shapes(const Composite& composite, const Value& outputs, const Value& targets) {
  if (outputs.shape() != targets.shape()) composite.fail(outputs, " and ", targets, " must have the same shape");
}

/// Continues log(x) along its tangent below `floor`, so that it stays finite and its gradient still favours larger x.
Value log_with_tangent(const Value& x, double floor) { return log(maximum(x, floor)) + minimum(0, x - floor) / floor; }

}  // namespace

Value softmax_cross_entropy(const Arg& logits, const Value& targets) {
  const Composite composite("softmax_cross_entropy", logits);
  if (logits.rank() < 2) composite.fail(logits, " must have an axis of rows and an axis of classes");
  if (targets.type().kind == Kind::integer) return sum_per_row(label_surprise(logits, targets));
  expect_equal_shapes(composite, logits, targets);
  return -sum_per_row(targets * log_softmax(logits));
}

Value binary_cross_entropy(const Arg& logits, const Value& targets) {
  const Composite composite("binary_cross_entropy", logits);
  Value wanted = targets;
  if (targets.type().kind == Kind::integer) {
    // Unlike to_real, one_hot refuses labels other than 0 and 1.
    wanted = slice(one_hot(targets, 2), -1, 1);
    if (wanted.shape() != logits.shape()) wanted = reshape(wanted, targets.shape());
  }
  expect_equal_shapes(composite, logits, wanted);
  return sum_per_row(softplus(logits) - wanted * logits);
}

Value squared_error(const Arg& y, const Value& target) {
  const Composite composite("squared_error", y);
  expect_equal_shapes(composite, y, target);
  return 0.5 * sum_per_row(square(y - target));
}

Value huber_loss(const Arg& y, const Value& target, double delta) {
  const Composite composite("huber_loss", y);
  expect_equal_shapes(composite, y, target);
  if (!(delta > 0)) composite.fail("delta must be positive, not ", delta);
  const Value error = y - target;
  const Value slope = clip(error, -delta, delta);
  return mean(slope * (error - 0.5 * slope));
}

Value kl_sparsity(const Arg& activations, double target) {
  const Composite composite("kl_sparsity", activations);
  if (!(target > 0 && target < 1)) composite.fail("the target must lie between 0 and 1, not ", target);
  // float32 tells a mean from 0 far better than it tells one from 1.
  constexpr double kMinMean = 1e-12;
  constexpr double kMinGapToOne = 1e-7;
  const Value means = mean(activations, {0});
  return sum(target * (std::log(target) - log_with_tangent(means, kMinMean)) +
             (1 - target) * (std::log1p(-target) - log_with_tangent(1 - means, kMinGapToOne)));
}

Value l1(const Arg& x) {
  const Composite composite("l1", x);
  return sum(abs(x));
}

Value smooth_l1(const Arg& x, double epsilon) {
  const Composite composite("smooth_l1", x);
  if (!(epsilon > 0)) composite.fail("epsilon must be positive, not ", epsilon);
  return sum(sqrt(square(x) + epsilon));
}

Value l2(const Arg& x) {
  const Composite composite("l2", x);
  return 0.5 * sum(square(x));
}

}  // namespace plait

// These rules find what `batch_norm` and its gradient are composed of. They read the old graph, so they apply in the
// first round, before other rules have rearranged it.

#include <limits>

#include "plait/graph/rewrite.h"
#include "plait/ops/elementwise/activations.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/norm/batch_norm_ops.h"

namespace plait {
namespace {

bool holds_maps(const Value& x) { return x.rank() >= 2 && x.shape().has_rows(); }

bool is_per_channel(const Shape& shape, const Value& maps) {
  return shape.rank() > 0 && !shape.batched() && shape.back() == maps.shape().back() &&
         shape.count() == shape.back().factor;
}

/// Whether an old node has the same numbers at every position of `maps`.
bool is_coefficient(const Value& old, const Value& maps) {
  if (old.is(broadcast_to_op())) return is_per_channel(old.input(0).shape(), maps);
  if (old.is(multiply_op()) && old.input(0).rank() == 0 && old.input(1).is(broadcast_to_op())) {
    return is_coefficient(old.input(1), maps);
  }
  return is_per_channel(old.shape(), maps);
}

/// The new version of such a node, as a vector.
Value coefficient_of(const Value& old, Rewriter& rewriter) {
  if (old.is(multiply_op()) && old.shape().batched()) {
    return rewriter[old.input(0)] * coefficient_of(old.input(1), rewriter);
  }
  const Value value = rewriter[old.is(broadcast_to_op()) ? old.input(0) : old];
  return value.rank() == 1 ? value : reshape(value, {value.shape().back()});
}

/// Whether an old node is x - pivot.
bool is_centred(const Value& old) {
  return old.is(subtract_op()) && holds_maps(old) && old.input(0).shape() == old.shape() &&
         is_per_channel(old.input(1).shape(), old);
}

Normalization centring_of(const Value& centred, Rewriter& rewriter) {
  return {.x = rewriter[centred.input(0)], .pivot = coefficient_of(centred.input(1), rewriter)};
}

/// If an old node is a product of maps and a coefficient, returns them in that order.
std::optional<std::pair<Value, Value>> scaled_maps(const Value& old) {
  if (!old.is(multiply_op()) || !holds_maps(old)) return std::nullopt;
  for (const size_t side : {0, 1}) {
    if (old.input(side).shape() == old.shape() && is_coefficient(old.input(1 - side), old)) {
      return std::pair(old.input(side), old.input(1 - side));
    }
  }
  return std::nullopt;
}

bool sums_by_channel(const Value& old) {
  return old.is(sum_to_op()) && holds_maps(old.input(0)) && is_per_channel(old.shape(), old.input(0));
}

/// If an old node is the pivot of a batch norm, which is each channel's mean without a gradient, returns the maps.
Value maps_of_pivot(const Value& old) {
  if (!old.is(stop_gradient_op())) return {};
  Value sum = old.input(0);
  if (!sum.is(divide_op()) || !sum.input(1).is(batch_size_op())) return {};
  sum = sum.input(0);
  const std::optional<double> divisor = sum.is(divide_op()) ? constant_number(sum.input(1)) : std::nullopt;
  if (divisor) sum = sum.input(0);
  if (!sums_by_channel(sum)) return {};
  const int64_t positions = sum.input(0).shape().count() / sum.shape().count();
  return divisor.value_or(1) == static_cast<double>(positions) ? sum.input(0) : Value();
}

Value row_of(const Value& rows, int64_t row, const Shape& shape) {
  return reshape(slice(rows, 0, row, row + 1), shape);
}

const RewriteRule kBatchNormMoments("batch-norm-moments", [](const Value& node, Rewriter& rewriter) -> Value {
  const auto moment = [&](const Value& x, Moment row) {
    return row_of(batch_moments(rewriter[x]), static_cast<int64_t>(row), node.shape());
  };
  if (const Value x = maps_of_pivot(node)) return moment(x, Moment::pivot);
  if (!sums_by_channel(node)) return {};
  const bool squared = node.input(0).is(square_op());
  const Value centred = squared ? node.input(0).input(0) : node.input(0);
  if (!is_centred(centred) || maps_of_pivot(centred.input(1)) != centred.input(0)) return {};
  return moment(centred.input(0), squared ? Moment::squares : Moment::deviations);
});

/// The normalization that an old node has become, if it has no residual and no limits.
std::optional<Normalization> bare_normalization(const Value& old, Rewriter& rewriter) {
  std::optional<Normalization> found = normalization_of(rewriter[old]);
  if (found && (found->residual || found->low != -HUGE_VAL || found->high != HUGE_VAL)) return std::nullopt;
  return found;
}

const RewriteRule kBatchNormApplyRule("batch-norm-apply", [](const Value& node, Rewriter& rewriter) -> Value {
  if (!node.is(add_op()) || !holds_maps(node)) return {};
  for (const size_t side : {0, 1}) {
    const Value term = node.input(side);
    const Value other = node.input(1 - side);
    if (term.shape() != node.shape()) continue;
    const auto product = scaled_maps(term);
    if (product && is_centred(product->first) && is_coefficient(other, node)) {
      Normalization normalization = centring_of(product->first, rewriter);
      normalization.factor = coefficient_of(product->second, rewriter);
      normalization.shift = coefficient_of(other, rewriter);
      return batch_norm_apply(normalization);
    }
    std::optional<Normalization> normalization = bare_normalization(term, rewriter);
    if (normalization && other.shape() == node.shape() && rewriter.used_once(term)) {
      normalization->residual = rewriter[other];
      return batch_norm_apply(*normalization);
    }
  }
  return {};
});

/// The constant that is a node's input, unless it is NaN.
std::optional<double> limit_at(const Value& node, size_t input) {
  const std::optional<double> limit = constant_number(node.input(input));
  return limit && !std::isnan(*limit) ? limit : std::nullopt;
}

const RewriteRule kBatchNormLimits("batch-norm-limits", [](const Value& node, Rewriter& rewriter) -> Value {
  if (!node.is(relu_op()) && !node.is(maximum_op()) && !node.is(minimum_op())) return {};
  std::optional<Normalization> normalization = normalization_of(rewriter[node.input(0)]);
  const std::optional<double> limit = node.is(relu_op()) ? 0.0 : limit_at(node, 1);
  if (!normalization || !limit || node.shape() != node.input(0).shape()) return {};
  // A gate computes its own condition, so the other readers that a clip's gradient adds are about to go.
  if (normalization->residual && !rewriter.used_once(node.input(0))) return {};
  if (node.is(minimum_op())) {
    normalization->high = std::min(normalization->high, *limit);
  } else {
    normalization->low = std::max(normalization->low, *limit);
    normalization->high = std::max(normalization->high, *limit);
  }
  return batch_norm_apply(*normalization);
});

bool is_masked_by_comparison(const Value& old) {
  return old.is(where_op()) && old.input(0).is(less_equal_op()) && old.input(1).shape() == old.shape() &&
         constant_number(old.input(2)) == 0.0;
}

/// Takes apart an old node that is the gradient of a ReLU or a clip for its input, if that is a normalization.
std::optional<NormalizationGradient> gated_gradient(const Value& old, Rewriter& rewriter) {
  Value upstream;
  Value y;
  std::optional<double> low;
  std::optional<double> high = HUGE_VAL;
  if (old.is(*relu_op().traits().backward) && old.input(1).is(relu_op())) {
    upstream = old.input(0);
    y = old.input(1).input(0);
    // Programs flush smaller numbers to zero.
    low = visit_real(rewriter.target().precision, []<class T>(T) -> double { return std::numeric_limits<T>::min(); });
  } else if (is_masked_by_comparison(old)) {
    upstream = old.input(1);
    y = old.input(0).input(1);
    low = limit_at(old.input(0), 0);
    const Value raised = is_masked_by_comparison(upstream) ? upstream.input(0).input(0) : Value();
    if (raised && raised.is(maximum_op()) && raised.input(0) == y && limit_at(raised, 1) == low) {
      high = limit_at(upstream.input(0), 1);
      upstream = upstream.input(1);
    }
  }
  if (!low || !high || y.shape() != old.shape() || upstream.shape() != old.shape()) return std::nullopt;
  std::optional<Normalization> normalization = bare_normalization(y, rewriter);
  if (!normalization) return std::nullopt;
  normalization->low = *low;
  normalization->high = *high;
  return NormalizationGradient{rewriter[upstream], *normalization};
}

/// The gradient `old` for a normalization with the given parts. It is gated if its gate has the same parts.
NormalizationGradient gradient_for(const Value& old, const Normalization& of, Rewriter& rewriter) {
  const std::optional<NormalizationGradient> gated = gated_gradient(old, rewriter);
  const bool same =
      gated && gated->of.x == of.x && gated->of.pivot == of.pivot && (!of.factor || gated->of.factor == of.factor);
  return same ? *gated : NormalizationGradient{rewriter[old], of};
}

const RewriteRule kBatchNormSumsRule("batch-norm-sums", [](const Value& node, Rewriter& rewriter) -> Value {
  if (!sums_by_channel(node)) return {};
  const Value terms = node.input(0);
  if (const auto gated = gated_gradient(terms, rewriter)) return row_of(batch_norm_sums(*gated), 0, node.shape());
  if (!terms.is(multiply_op()) || !is_centred(terms.input(1)) || terms.input(0).shape() != terms.input(1).shape()) {
    return {};
  }
  const Normalization of = centring_of(terms.input(1), rewriter);
  return row_of(batch_norm_sums(gradient_for(terms.input(0), of, rewriter)), 1, node.shape());
});

const RewriteRule kBatchNormBackwardRule("batch-norm-backward", [](const Value& node, Rewriter& rewriter) -> Value {
  if (!node.is(add_op()) || !holds_maps(node) || !node.input(0).is(add_op())) return {};
  const auto direct = scaled_maps(node.input(0).input(0));
  const auto through_variance = scaled_maps(node.input(0).input(1));
  if (!direct || !through_variance || !is_centred(through_variance->first) || !is_coefficient(node.input(1), node) ||
      direct->first.shape() != node.shape() || through_variance->first.shape() != node.shape()) {
    return {};
  }
  Normalization of = centring_of(through_variance->first, rewriter);
  of.factor = coefficient_of(direct->second, rewriter);
  return batch_norm_backward(gradient_for(direct->first, of, rewriter),
                             coefficient_of(through_variance->second, rewriter),
                             coefficient_of(node.input(1), rewriter));
});

}  // namespace
}  // namespace plait

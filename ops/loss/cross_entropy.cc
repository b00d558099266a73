#include <algorithm>
#include <cmath>

#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/elementwise/integer.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/loss/losses.h"
#include "plait/ops/loss/softmax.h"
#include "plait/ops/reduce/reduce.h"
#include "plait/ops/reduce/reduced_axes.h"

namespace plait {
namespace {

void check_cross_entropy(const Composite& composite, const Value& logits, const Value& targets,
                         const CrossEntropyOptions& options) {
  if (logits.rank() == 0 || logits.shape().back().batched) composite.fail(logits, " must have an axis of classes");
  if (targets.type().kind == Kind::real) {
    if (targets.shape() != logits.shape()) composite.fail(logits, " and ", targets, " must have the same shape");
    if (options.ignored_label) composite.fail("an ignored label needs integer labels, not the reals ", targets);
  }
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    composite.fail("the label smoothing must be from 0 to 1, not ", options.label_smoothing);
  }
  const int64_t classes = std::max<int64_t>(logits.shape().fixed(-1), 2);
  if (!options.class_weights.empty() && std::ssize(options.class_weights) != classes) {
    composite.fail(logits, " has ", classes, " classes, but there are ", options.class_weights.size(), " weights");
  }
  for (const double weight : options.class_weights) {
    if (!std::isfinite(weight) || weight < 0) composite.fail("a class cannot have the weight ", weight);
  }
}

/// All axes of the logits but the last.
Shape positions_of(const Value& logits) { return {logits.shape().begin(), logits.shape().end() - 1}; }

/// The constant vector of weights, or an empty Value if the classes count alike.
Value weights_of_classes(Graph graph, const CrossEntropyOptions& options) {
  return options.class_weights.empty() ? Value() : graph.constant(Tensor::of({-1}, options.class_weights));
}

Value times_any(const Value& x, const Value& weights) { return weights ? x * weights : x; }

Value entropy_against_probabilities(const Value& logits, const Value& targets, const CrossEntropyOptions& options) {
  const double share = options.label_smoothing;
  const Value smoothed =
      share == 0 ? targets : (1 - share) * targets + share / static_cast<double>(logits.shape().fixed(-1));
  const Value terms = times_any(smoothed, weights_of_classes(logits.graph(), options)) * log_softmax(logits);
  return -divide_by_count(sum(terms), positions_of(logits));
}

Value entropy_against_labels(const Value& logits, Value labels, const CrossEntropyOptions& options) {
  Graph graph = logits.graph();
  Value counts;
  if (options.ignored_label) {
    // The ignored label becomes class 0, whose terms are then dropped.
    const auto integer = [&](int64_t number) { return graph.constant(Tensor::of<int64_t>({}, std::vector{number})); };
    const Value ignored = integer_binary(IntegerFunction::equal, labels, integer(*options.ignored_label));
    const Value kept = integer_binary(IntegerFunction::subtract, integer(1), ignored);
    labels = integer_binary(IntegerFunction::multiply, labels, kept);
    counts = to_real(kept);
  }
  const Value surprise = label_surprise(logits, labels);
  const Value class_weights = weights_of_classes(graph, options);
  const Value weights = class_weights ? gather(class_weights, labels) : Value();
  Value terms = times_any(surprise, weights);
  if (const double share = options.label_smoothing; share > 0) {
    terms = (1 - share) * terms - share * mean(times_any(log_softmax(logits), class_weights), {-1});
  }
  if (!counts && !weights) return divide_by_count(sum(terms), positions_of(logits));

  // The divisor needs only the labels, so the logits and their gradient still share one stage.
  const Value total_weight = sum(counts ? times_any(counts, weights) : weights);
  return sum(counts ? where(counts, terms, 0.0) : terms) * where(total_weight, 1 / total_weight, 0.0);
}

}  // namespace

Value cross_entropy(const Arg& logits, const Value& targets, const CrossEntropyOptions& options) {
  const Composite composite("cross_entropy", logits);
  check_cross_entropy(composite, logits, targets, options);
  const bool has_labels = targets.type().kind == Kind::integer;
  if (logits.shape().fixed(-1) > 1) {
    return has_labels ? entropy_against_labels(logits, targets, options)
                      : entropy_against_probabilities(logits, targets, options);
  }
  if (logits.rank() == 2 && options.class_weights.empty() && options.label_smoothing == 0 && !options.ignored_label) {
    return binary_cross_entropy(logits, targets);
  }
  const Value both = concat({zeros_like(logits), logits}, -1);
  if (!has_labels) return entropy_against_probabilities(both, concat({1 - targets, targets}, -1), options);
  const bool is_column = targets.shape() == logits.shape();
  return entropy_against_labels(both, is_column ? reshape(targets, positions_of(logits)) : targets, options);
}

}  // namespace plait

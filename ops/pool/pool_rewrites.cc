#include "plait/graph/builtins/builtins.h"
#include "plait/graph/rewrite.h"
#include "plait/ops/pool/pool_kernels.h"

namespace plait {
namespace {

// These rules move work from the full maps to the pooled ones, which are a fraction of the size. An activation that
// never decreases leaves each window's maximum in its place, so it can follow a max pool.

Value activated_maxima(const Value& activation, const Attributes& pooling) {
  return apply(activation.op(), apply(pool_op(true), activation.input(0), {}, pooling));
}

const RewriteRule kActivateAfterMaxPool("activate-after-max-pool", [](const Value& node, Rewriter& rewriter) {
  if (!node.is(pool_op(true)) || !traits_of(rewriter[node.input(0)]).nondecreasing) return Value();
  return activated_maxima(rewriter[node.input(0)], node.attributes());
});

const RewriteRule kSlopeBeforeMaxUnpool("slope-before-max-unpool", [](const Value& node, Rewriter& rewriter) {
  if (node.input_count() != 2) return Value();
  const Value unpooled = rewriter[node.input(0)];
  const Value activation = rewriter[node.input(1)];
  const ElementwiseTraits traits = traits_of(activation);
  if (!traits.nondecreasing || traits.backward != &node.op() || !unpooled.is(unpool_op(true)) ||
      unpooled.input(0) != activation) {
    return Value();
  }
  const Value sloped = apply(node.op(), unpooled.input(1), {activated_maxima(activation, unpooled.attributes())});
  return apply(unpooled.op(), activation.input(0), {sloped}, unpooled.attributes());
});

/// An activation without a backward op, such as softplus, takes its slope from its input. If the maxima are found in
/// that input too, the backward pass does not need the activation of the full maps.
const RewriteRule kFindMaximaBeforeActivation("find-maxima-before-activation", [](const Value& node,
                                                                                  Rewriter& rewriter) {
  if (!node.is(unpool_op(true))) return Value();
  const Value activation = rewriter[node.input(0)];
  const ElementwiseTraits traits = traits_of(activation);
  if (!traits.nondecreasing || traits.backward != nullptr) return Value();
  return apply(node.op(), activation.input(0), {rewriter[node.input(1)]}, node.attributes());
});

/// Unpooling only moves numbers about within a map, which changes no sum over whole maps, such as a bias's gradient.
const RewriteRule kSumBeforeUnpool("sum-before-unpool", [](const Value& node, Rewriter& rewriter) {
  if (!node.is(sum_to_op()) || node.rank() > 1) return Value();
  const Value unpooled = rewriter[node.input(0)];
  const bool is_unpool = unpooled.is(unpool_op(true)) || unpooled.is(unpool_op(false));
  return is_unpool ? sum_to(unpooled.inputs().back(), node.shape()) : Value();
});

}  // namespace
}  // namespace plait

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/compiler/rewrite.h"
#include "plait/ops/pool/pool_kernels.h"

namespace plait {
namespace {

// Work that can be done on the pooled maps is a fraction of that on the full ones.

/// An activation that never falls, so that it keeps a window's maximum in its place.
bool is_rising(const Value& node) {
  const std::string& name = node.op().name();
  return name == "sigmoid" || name == "tanh" || name == "relu";
}

Value activated_maxima(const Value& activation, const Attributes& pooling) {
  return apply(activation.op(), apply(pool_op(true), activation.input(0), {}, pooling));
}

const RewriteRule kActivateAfterMaxPool([](const Value& node, Rewriter& rewriter) {
  if (!node.is(pool_op(true)) || !is_rising(rewriter[node.input(0)])) return Value();
  return activated_maxima(rewriter[node.input(0)], node.attributes());
});

const RewriteRule kSlopeBeforeMaxUnpool([](const Value& node, Rewriter& rewriter) {
  if (node.input_count() != 2) return Value();
  const Value unpooled = rewriter[node.input(0)];
  const Value activation = rewriter[node.input(1)];
  if (!is_rising(activation) || node.op().name() != activation.op().name() + "_backward" ||
      unpooled.op().name() != "max_unpool" || unpooled.input(0) != activation) {
    return Value();
  }
  const Value sloped = apply(node.op(), unpooled.input(1), {activated_maxima(activation, unpooled.attributes())});
  return apply(unpooled.op(), activation.input(0), {sloped}, unpooled.attributes());
});

/// Unpooling only moves numbers about within a map, which changes no sum over whole maps, such as a bias's gradient.
const RewriteRule kSumBeforeUnpool([](const Value& node, Rewriter& rewriter) {
  if (!node.is(sum_to_op()) || node.rank() > 1) return Value();
  const Value unpooled = rewriter[node.input(0)];
  const bool is_unpool = unpooled.op().name() == "max_unpool" || unpooled.op().name() == "mean_unpool";
  return is_unpool ? sum_to(unpooled.inputs().back(), node.shape()) : Value();
});

}  // namespace
}  // namespace plait

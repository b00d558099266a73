#include "plait/ops/matmul/bias.h"

#include "plait/ops/layout/layout.h"

namespace plait {

void check_bias(const Application& application, Dim columns) {
  if (application.inputs.size() < 3) return;
  const Value& bias = application.inputs[2];
  if (columns.batched || bias.shape() != Shape{columns})
    fail("the bias ", bias, " is not one row of ", columns, " columns");
}

Value absorb_bias(const Op& op, const Value& node, Rewriter& rewriter) {
  if (!node.is(add_op())) return {};
  for (const size_t side : {0, 1}) {
    // A product by a stack of matrices is made on all its rows, and then gets its axes back.
    const Value term = node.input(side);
    const Value old = term.is(reshape_op()) ? term.input(0) : term;
    const Value product = rewriter[old];
    const Value bias = rewriter[node.input(1 - side)];
    if (!old.is(op) || !product.is(op) || product.input_count() != 2 || !rewriter.used_once(term) ||
        !rewriter.used_once(old))
      continue;
    const Dim columns = product.shape().back();
    const bool one_row = bias.rank() > 0 && bias.shape().back() == columns && bias.shape().count() == columns.factor;
    // A sum over tiles would add the bias once for each.
    if (!one_row || bias.shape().batched() || term.shape() != node.shape() ||
        batch_rule_of(product) == BatchRule::summed)
      continue;
    if (term.shape().back() != columns) continue;
    const Value sum = apply(op, product.input(0), {product.input(1), reshape(bias, {columns})}, product.attributes());
    return old == term ? sum : reshape(sum, node.shape());
  }
  return {};
}

}  // namespace plait

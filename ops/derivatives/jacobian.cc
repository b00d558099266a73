#include "plait/ops/derivatives/jacobian.h"

#include <algorithm>
#include <map>
#include <set>

#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

Shape one_row(const Value& value) {
  return {value.shape().begin() + (value.shape().batched() ? 1 : 0), value.shape().end()};
}

/// Builds `y` again from `x` as inference computes it, and checks that each row then depends on its own row alone.
Value row_by_row(const Composite& call, const Value& y, const Value& x) {
  std::map<int, Value> copies;
  std::set<int> influenced{x.node().id};
  for (const Value& node : live_ancestors({y}, false)) {
    const bool is_branch = node.is(if_training_op());
    std::vector<Value> inputs = is_branch ? std::vector{chosen_branch(node, false)} : node.inputs();
    if (std::ranges::any_of(inputs, [&](const Value& input) { return influenced.contains(input.node().id); })) {
      influenced.insert(node.node().id);
      if (batch_rule_of(node) != BatchRule::row_wise) {
        call.fail(node, " mixes the rows of the batch, so ", y, " has no Jacobian for each row; use jvp or vjp");
      }
    }
    for (Value& input : inputs) input = copies.at(input.node().id);
    Value& copy = copies[node.node().id] = node;
    if (node == x || inputs == node.inputs()) continue;
    copy = is_branch ? inputs.front() : y.graph().apply(node.op(), inputs, node.attributes());
  }
  return copies.at(y.node().id);
}

}  // namespace

Value jacobian(const Arg& y, const Value& x) {
  constexpr int64_t kMaxPasses = 4096;
  const Composite call("jacobian", y);
  for (const Value& value : {Value(y), x}) {
    if (!value || value.graph() != y.graph()) call.fail(value, " is not in the graph of ", y);
    if (value.shape().batched() && (!value.shape().has_rows() || value.shape()[0] != batch)) {
      call.fail(value, " may have the batch only as its first axis");
    }
  }
  const bool y_has_rows = y.shape().batched();
  const bool x_has_rows = x.shape().batched();
  const Value output = y_has_rows && x_has_rows ? row_by_row(call, y, x) : Value(y);
  // A pass through a value without rows would sum over the batch, so that value's elements are taken one by one.
  const bool forward = y_has_rows == x_has_rows ? x.shape().count() < y.shape().count() : y_has_rows;
  const Shape probed = one_row(forward ? x : y);
  const int64_t passes = probed.count();
  if (passes > kMaxPasses)
    call.fail("it would take ", passes, " passes, and the limit is ", kMaxPasses, "; use jvp or vjp");

  const Dim rows = y_has_rows || x_has_rows ? batch : 1;
  const Value one = y.graph().constant(Tensor::full({1}, 1));
  std::vector<Value> parts;
  for (int64_t i = 0; i < passes; ++i) {
    const Value unit = reshape(pad(one, {i}, {passes - 1 - i}), probed);
    parts.push_back(forward ? reshape(jvp(output, x, unit), {rows, -1, 1})
                            : reshape(vjp(output, x, unit), {rows, 1, -1}));
  }
  Shape shape = one_row(y);
  for (const Dim dim : one_row(x)) shape.push_back(dim);
  if (rows.batched) shape.insert(shape.begin(), rows);
  return reshape(concat(parts, forward ? 2 : 1), shape);
}

}  // namespace plait

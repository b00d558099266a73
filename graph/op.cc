#include "plait/graph/op.h"

#include <algorithm>

#include "plait/graph/builtins/builtins.h"
#include "plait/graph/ir/op_registry.h"

namespace plait {

void Application::expect_inputs(size_t count) const {
  if (inputs.size() != count) fail("it takes ", count, count == 1 ? " input" : " inputs", ", not ", inputs.size());
}

void Application::expect_real_inputs(size_t count) const {
  expect_inputs(count);
  for (const Value& input : inputs) {
    if (input.type().kind != Kind::real) fail(input, " holds integers, where reals are needed");
  }
}

Op::Op(std::string name) : name_(std::move(name)) { name_ = register_op(*this, name_); }

Op::~Op() { unregister_op(*this); }

std::vector<Value> Op::gradients(const Value& node, const std::vector<Value>& upstreams,
                                 const std::vector<bool>& needed) const {
  std::vector<Value> shares(needed.size());
  for (size_t index = 0; index < needed.size(); ++index) {
    if (needed[index]) shares[index] = gradient(node, upstreams.front(), index);
  }
  return shares;
}

Kernel Op::kernel(const KernelSpec& /*spec*/) const { fail("the op has no kernel"); }

double Op::flops(const Value& node, int64_t batch_size) const {
  int64_t elements = node.shape().count(batch_size);
  for (const Value& input : node.inputs()) elements = std::max(elements, input.shape().count(batch_size));
  return static_cast<double>(elements);
}

ElementwiseOp::ElementwiseOp(std::string name, size_t arity, Loops (*loops)(), Gradient gradient,
                             ElementwiseTraits traits)
    : Op(std::move(name)), arity_(arity), loops_(loops), gradient_(gradient), traits_(traits) {
  if (arity < 1 || arity > kMaxOperands) fail("an elementwise op takes 1 to ", kMaxOperands, " inputs, not ", arity);
}

Type ElementwiseOp::infer(const Application& application) const {
  application.expect_real_inputs(arity_);
  const std::vector<Value>& inputs = application.inputs;
  Shape shape = inputs[0].shape();
  for (size_t i = 1; i < arity_; ++i) {
    for (size_t earlier = 0; earlier < i; ++earlier) {
      if (!broadcast(inputs[earlier].shape(), inputs[i].shape())) {
        fail(inputs[earlier], " and ", inputs[i], " do not broadcast: from the last axis, sizes must be equal or 1");
      }
    }
    shape = broadcast(shape, inputs[i].shape()).value_or(shape);
  }
  return {shape};
}

Value ElementwiseOp::gradient(const Value& node, const Value& upstream, size_t index) const {
  return gradient_ != nullptr ? gradient_(node, upstream, index) : Value();
}

BatchRule ElementwiseOp::batch_rule(const Value& /*node*/) const { return BatchRule::row_wise; }

Loop ElementwiseOp::loop(DType precision) const {
  return precision == DType::float32 ? loops_().float32 : loops_().float64;
}

bool is_elementwise(const Value& node) { return dynamic_cast<const ElementwiseOp*>(&node.op()) != nullptr; }

ElementwiseTraits traits_of(const Value& node) {
  const auto* op = dynamic_cast<const ElementwiseOp*>(&node.op());
  return op != nullptr ? op->traits() : ElementwiseTraits();
}

bool is_random(const Value& node) {
  return node.op().is_random() || std::ranges::any_of(node.attributes(), [](const auto& entry) {
           const auto* body = std::get_if<Body>(&entry.second);
           return body != nullptr && std::ranges::any_of(body->nodes(), is_random);
         });
}

BatchRule batch_rule_of(const Value& node) {
  if (node.is(result_op())) return batch_rule_of(node.input(0));
  if (const std::vector<Type>& results = node.type().results; !results.empty()) {
    // A node with several results runs in tiles only if it is row-wise in all of them.
    const auto fits = [](const Value& input) { return input.shape().has_rows() || !input.shape().batched(); };
    const bool tiles = std::ranges::all_of(results, &Shape::has_rows, &Type::shape) &&
                       std::ranges::all_of(node.inputs(), fits) && node.op().batch_rule(node) == BatchRule::row_wise;
    return tiles ? BatchRule::row_wise : BatchRule::whole;
  }
  bool any_rows = false;
  for (size_t i = 0; i <= node.input_count(); ++i) {
    const Shape& shape = i < node.input_count() ? node.input(i).shape() : node.shape();
    if (shape.batched() && !shape.has_rows()) return BatchRule::whole;
    any_rows = any_rows || shape.batched();
  }
  if (!any_rows) return BatchRule::batch_free;
  // The threads' sums are added up as reals.
  if (!node.shape().batched() && node.type().kind != Kind::real) return BatchRule::whole;
  const BatchRule possible = node.shape().batched() ? BatchRule::row_wise : BatchRule::summed;
  return node.op().batch_rule(node) == possible ? possible : BatchRule::whole;
}

}  // namespace plait

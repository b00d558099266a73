#include "plait/ops/matmul/batched_matmul.h"

#include <algorithm>
#include <numeric>

#include "plait/graph/base/loop_nest.h"
#include "plait/ops/kernels/gemm.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

Shape stack_axes(const Value& x) { return {x.shape().begin(), x.shape().end() - 2}; }

/// Visits each matrix of the stack `result`, with the numbers of the matrices in the stacks `a` and `b` that give it.
LoopNest matrix_pairs(const Shape& a, const Shape& b, const Shape& result, int64_t batch_size) {
  const auto stride = [&](const Shape& stack, int axis) -> int64_t {
    const int own_axis = axis - (result.rank() - stack.rank());
    if (own_axis < 0 || stack[own_axis] == Dim(1)) return 0;
    int64_t matrices = 1;
    for (int inner = own_axis + 1; inner < stack.rank(); ++inner) matrices *= stack[inner].at(batch_size);
    return matrices;
  };
  LoopNest nest;
  for (int axis = 0; axis < result.rank(); ++axis) {
    nest.push({result[axis].at(batch_size), stride(a, axis), stride(b, axis)});
  }
  return nest;
}

class BatchedMatmul : public Op {
 public:
  BatchedMatmul() : Op("batched_matmul") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(2);
    const Value& a = application.inputs[0];
    const Value& b = application.inputs[1];
    for (const Value& operand : {a, b}) {
      if (operand.rank() < 3) fail(operand, " is not a stack of matrices");
    }
    const bool transpose_a = application.attributes.flag("transpose_a");
    if (a.shape().end()[transpose_a ? -2 : -1] != b.shape().end()[-2]) {
      fail("the matrices of ", a, " and ", b, " cannot be multiplied");
    }
    std::optional<Shape> shape = broadcast(stack_axes(a), stack_axes(b));
    if (!shape) fail("the leading axes of ", a, " and ", b, " do not broadcast");
    shape->insert(shape->end(), {a.shape().end()[transpose_a ? -1 : -2], b.shape().back()});
    return {*shape};
  }

  Value gradient(const Value& node, const Value& g, size_t index) const override {
    const bool transpose_a = node.attributes().flag("transpose_a");
    if (index == 1) return batched_matmul(node.input(0), g, !transpose_a);
    const Value b = node.input(1);
    return transpose_a ? batched_matmul(b, transpose_matrices(g)) : batched_matmul(g, transpose_matrices(b));
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    const Value& node = spec.node;
    const auto run = [dtype = spec.precision, transpose_a = node.attributes().flag("transpose_a"),
                      a_stack = stack_axes(node.input(0)), b_stack = stack_axes(node.input(1)),
                      stack = stack_axes(node), rows = node.shape().end()[-2], columns = node.shape().back(),
                      depth = node.input(1).shape().end()[-2]](const Call& call) {
      const int64_t m = rows.at(call.rows);
      const int64_t k = depth.at(call.rows);
      const int64_t n = columns.at(call.rows);
      // A single column is also a contiguous row, and dot products with it fill their vectors.
      const bool by_dots = n == 1 && !transpose_a;
      Gemm product{.dtype = dtype,
                   .n = n,
                   .k = k,
                   .a_rows = {transpose_a ? 1 : k},
                   .a_columns = {transpose_a ? m : 1},
                   .b_stride = by_dots ? k : n,
                   .c_rows = {n}};
      // Parts share the rows of all the results, so that even one matrix keeps them all busy.
      const std::pair<int64_t, int64_t> share = call.share(stack.count(call.rows) * m);
      int64_t top = 0;
      matrix_pairs(a_stack, b_stack, stack, call.rows).for_each([&](int64_t a_matrix, int64_t b_matrix) {
        const int64_t first = std::max(share.first, top);
        product.m = std::min(share.second, top + m) - first;
        if (product.m > 0) {
          product.a = advance(call.inputs[0], dtype, a_matrix * m * k + product.a_rows[first - top]);
          product.b = advance(call.inputs[1], dtype, b_matrix * k * n);
          product.c = advance(call.output, dtype, first * n);
          by_dots ? gemm_transposed(product) : gemm(product);
        }
        top += m;
      });
    };
    return {.run = run, .divisible = true};
  }

  double flops(const Value& node, int64_t batch_size) const override {
    return 2.0 * static_cast<double>(node.shape().count(batch_size)) *
           static_cast<double>(node.input(1).shape().end()[-2].at(batch_size));
  }
};

const BatchedMatmul kBatchedMatmul;

}  // namespace

const Op& batched_matmul_op() { return kBatchedMatmul; }

Value transpose_matrices(const Arg& x) {
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.end()[-2], order.back());
  return transpose(x, order);
}

Value batched_matmul(const Arg& a, const Value& b, bool transpose_a) {
  return apply(kBatchedMatmul, a, {b}, {{"transpose_a", int64_t{transpose_a}}});
}

}  // namespace plait

#include "plait/ops/matmul/matmul.h"

#include "plait/graph/base/team.h"
#include "plait/ops/common/bias.h"
#include "plait/ops/kernels/gemm.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/matmul/matmul_kernel.h"

namespace plait {
namespace {

class Matmul : public Op {
 public:
  Matmul() : Op("matmul") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(application.inputs.size() == 3 ? 3 : 2);
    const Value& a = application.inputs[0];
    const Value& b = application.inputs[1];
    for (const Value& operand : {a, b}) {
      if (operand.rank() != 2) fail(operand, " is not a matrix");
    }
    const MatmulSizes sizes(a, b, application.attributes);
    if (sizes.transpose_a && sizes.transpose_b) fail("a node transposes one operand at most");
    const Dim b_steps = b.shape()[sizes.transpose_b ? 1 : 0];
    if (sizes.steps != b_steps) {
      fail(a, " has ", sizes.steps, sizes.transpose_a ? " rows" : " columns", " but ", b, " has ", b_steps,
           sizes.transpose_b ? " columns" : " rows");
    }
    check_bias(application, sizes.columns);
    return {{sizes.rows, sizes.columns}};
  }

  Value gradient(const Value& node, const Value& g, size_t index) const override {
    const MatmulSizes sizes(node);
    const Value a = node.input(0);
    const Value b = node.input(1);
    if (index == 2) return g;
    if (index == 0) {
      return sizes.transpose_a ? matmul(b, g, {.transpose_b = true})
                               : matmul(g, b, {.transpose_b = !sizes.transpose_b});
    }
    return sizes.transpose_b ? matmul(g, a, {.transpose_a = true}) : matmul(a, g, {.transpose_a = !sizes.transpose_a});
  }

  BatchRule batch_rule(const Value& node) const override {
    const MatmulSizes sizes(node);
    if (sizes.by_weights) return BatchRule::whole;
    if (sizes.steps.batched) return node.input_count() == 2 ? BatchRule::summed : BatchRule::whole;
    return BatchRule::row_wise;
  }

  Kernel kernel(const KernelSpec& spec) const override { return matmul_kernel(spec); }

  int column_sharers(const Value& node, int threads) const override {
    const MatmulSizes sizes(node);
    const Shape& a = node.input(0).shape();
    if (!sizes.by_weights || sizes.transpose_b || a[0] != batch || a[1].batched) return 0;
    return Team::parts_for(a.fixed(1) * sizes.columns.factor, threads);
  }

  double flops(const Value& node, int64_t batch_size) const override {
    return 2.0 * static_cast<double>(node.shape().count(batch_size)) *
           static_cast<double>(MatmulSizes(node).steps.at(batch_size));
  }
};

const Matmul kMatmul;

Value matmul_node(const Arg& a, const Value& b, MatmulOptions options, const Value& bias = {}) {
  Attributes flags{{"transpose_a", int64_t{options.transpose_a}}, {"transpose_b", int64_t{options.transpose_b}}};
  return apply(kMatmul, a, bias ? std::vector{b, bias} : std::vector{b}, std::move(flags));
}

const RewriteRule kMatmulWithBias([](const Value& node, Rewriter& rewriter) {
  return absorb_bias(kMatmul, node, rewriter);
});

/// Threads that share out the batch each read all the weights, and exchange their gradients. Where a matrix of weights
/// is about as large as all that is computed for the batch, it is cheaper that each thread keeps to its own rows of
/// that matrix, in all three products and in the update, and that they exchange the activations.
bool suits_sharing_weights(const Value& node, const Rewriter& rewriter) {
  constexpr int64_t kMinWeights = 1 << 16;
  constexpr double kMinFlops = 8e6;
  constexpr int64_t kMaxElementsPerWeight = 4;
  const Target& target = rewriter.target();
  const BatchRule rule = batch_rule_of(node);
  if (!target.training || target.spread || target.threads == 1 ||
      (rule != BatchRule::row_wise && rule != BatchRule::summed))
    return false;
  const Shape& weights = rule == BatchRule::summed ? node.shape() : node.input(1).shape();
  // With more rows, the operands that each thread holds whole would outgrow the copies of the gradient that they
  // replace.
  const int64_t rows = node.input(0).shape()[0].at(target.batch);
  return rows <= std::min(weights.fixed(0), weights.fixed(1)) && weights.count() >= kMinWeights &&
         node.op().flops(node, target.batch) >= kMinFlops &&
         kMaxElementsPerWeight * weights.count() > rewriter.computed_for_batch();
}

const RewriteRule kShareWeights(
    [](const Value& node, Rewriter& rewriter) {
      if (!node.is(kMatmul) || !suits_sharing_weights(node, rewriter)) return Value();
      Attributes attributes = node.attributes();
      attributes["by_weights"] = int64_t{1};
      return rewriter.graph().apply(kMatmul, rewriter.inputs(node), attributes);
    },
    RewriteRule::When::last);

/// Vectors run along the columns of the result, or with a transposed `b` along the steps. This turns the product to
/// the way that wastes fewer lanes, if there are enough rows to pay for transposing the weights once.
const RewriteRule kFillLanes([](const Value& node, Rewriter& rewriter) {
  if (!node.is(kMatmul) || batch_rule_of(node) == BatchRule::whole || suits_sharing_weights(node, rewriter))
    return Value();
  const Target& target = rewriter.target();
  const MatmulSizes sizes(node);
  if (sizes.transpose_a) return Value();
  const int64_t rows = sizes.rows.at(target.batch);
  const int64_t steps = sizes.steps.at(target.batch);
  const double along_columns = lane_use(sizes.columns.at(target.batch), target.precision);
  const std::vector<Value> inputs = rewriter.inputs(node);
  const Value bias = inputs.size() == 3 ? inputs[2] : Value();

  const double along_steps = use_in_dots(steps, target.precision);
  const double gain = sizes.transpose_b ? along_columns / along_steps : along_steps / along_columns;
  if (gain < 1.05 + kRowsToPay / static_cast<double>(rows)) return Value();
  return matmul_node(inputs[0], transpose(inputs[1]), {.transpose_b = !sizes.transpose_b}, bias);
});

}  // namespace

Value matmul(const Arg& a, const Value& b, MatmulOptions options) {
  const Composite call("matmul", a);
  if (options.transpose_a && options.transpose_b) return matmul(a, transpose(b), {.transpose_a = true});
  if (a.rank() <= 2 || options.transpose_a) return matmul_node(a, b, options);

  Shape shape(a.shape().begin(), a.shape().end() - 1);
  const Value product = matmul_node(reshape(a, {-1, a.shape().back()}), b, options);
  shape.push_back(product.shape().back());
  return reshape(product, shape);
}

}  // namespace plait

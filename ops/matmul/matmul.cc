#include "plait/ops/matmul/matmul.h"

#include "plait/graph/base/tuning.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/matmul/batched_matmul.h"
#include "plait/ops/matmul/bias.h"
#include "plait/ops/matmul/matmul_kernel.h"

namespace plait {
namespace {

/// Says why the matrices in the last two axes of `a` and `b` cannot be multiplied, if they cannot.
std::optional<std::string> depth_mismatch(const Value& a, const Value& b, MatmulOptions options) {
  const Dim a_k = a.shape().end()[options.transpose_a ? -2 : -1];
  const Dim b_k = b.shape().end()[options.transpose_b ? -1 : -2];
  if (a_k == b_k) return {};
  return text(a, " has ", a_k, options.transpose_a ? " rows" : " columns", " but ", b, " has ", b_k,
              options.transpose_b ? " columns" : " rows");
}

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
    if (const auto mismatch = depth_mismatch(a, b, {sizes.transpose_a, sizes.transpose_b})) fail(*mismatch);
    check_bias(application, sizes.n);
    return {{sizes.m, sizes.n}};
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
    if (MatmulSizes(node).k.batched) return node.input_count() == 2 ? BatchRule::summed : BatchRule::whole;
    return BatchRule::row_wise;
  }

  Kernel kernel(const KernelSpec& spec) const override { return matmul_kernel(spec); }

  std::vector<KernelCandidate> candidates(const KernelSpec& spec, const Target& target) const override {
    return matmul_candidates(spec, target);
  }

  double flops(const Value& node, int64_t batch_size) const override {
    return 2.0 * static_cast<double>(node.shape().count(batch_size)) *
           static_cast<double>(MatmulSizes(node).k.at(batch_size));
  }
};

const Matmul kMatmul;

Value matmul_node(const Arg& a, const Value& b, MatmulOptions options, const Value& bias = {}) {
  Attributes flags{{"transpose_a", int64_t{options.transpose_a}}, {"transpose_b", int64_t{options.transpose_b}}};
  return apply(kMatmul, a, bias ? std::vector{b, bias} : std::vector{b}, std::move(flags));
}

const RewriteRule kMatmulWithBias("matmul-with-bias", [](const Value& node, Rewriter& rewriter) {
  return absorb_bias(kMatmul, node, rewriter);
});

/// Vectors run along n, or with a transposed `b` along k. This turns the product to the way that wastes fewer lanes,
/// if there are enough rows to pay for transposing the weights once, and packing does not transpose them anyway.
Value transpose_to_fill_lanes(const Value& node, Rewriter& rewriter) {
  if (!node.is(kMatmul) || batch_rule_of(node) == BatchRule::whole) return {};
  const MatmulSizes sizes(node);
  const Target& target = rewriter.target();
  if (sizes.transpose_a || (sizes.transpose_b && keeps_packed_copy(sizes, target))) return {};
  const int64_t k = sizes.k.at(target.batch);
  const double along_n = use_when_packed(target.machine, k, sizes.n.at(target.batch), target.precision);
  const double along_k = use_in_dots(target.machine, k, target.precision);
  const double gain = sizes.transpose_b ? along_n / along_k : along_k / along_n;
  const auto rows = static_cast<double>(sizes.m.at(target.batch));
  if (gain < tuning::kMinGainToTranspose + tuning::kRowsPerTransposition / rows) return {};
  // Threads that split the weights must each keep to the share that they update.
  const std::optional<KernelCandidate> kernel = rewriter.likely_kernel(node);
  if (kernel && kernel->partition != Partition::rows) return {};

  const std::vector<Value> inputs = rewriter.inputs(node);
  const Value bias = inputs.size() == 3 ? inputs[2] : Value();
  return matmul_node(inputs[0], transpose(inputs[1]), {.transpose_b = !sizes.transpose_b}, bias);
}

const RewriteRule kFillLanes("transpose-to-fill-lanes", RewriteRule::Pass::lower, transpose_to_fill_lanes);

}  // namespace

Value matmul(const Arg& a, const Value& b, MatmulOptions options) {
  const Composite call("matmul", a);
  for (const Value& operand : {Value(a), b}) {
    if (operand.rank() < 2) call.fail(operand, " is not a matrix");
  }
  if (const auto mismatch = depth_mismatch(a, b, options)) call.fail(*mismatch);
  if (a.rank() == 2 && b.rank() == 2) {
    if (options.transpose_a && options.transpose_b) return matmul_node(a, transpose(b), {.transpose_a = true});
    return matmul_node(a, b, options);
  }
  if (a.rank() > 2 && b.rank() > 2) {
    return batched_matmul(a, options.transpose_b ? transpose_matrices(b) : b, options.transpose_a);
  }

  // A stack times one matrix is one product of all its rows, and then the matrix's gradient needs no stack either.
  if (a.rank() == 2) return transpose_matrices(matmul(b, a, {!options.transpose_b, !options.transpose_a}));
  if (options.transpose_a) return matmul(transpose_matrices(a), b, {.transpose_b = options.transpose_b});
  Shape shape(a.shape().begin(), a.shape().end() - 1);
  const Value product = matmul_node(reshape(a, {-1, a.shape().back()}), b, options);
  shape.push_back(product.shape().back());
  return reshape(product, shape);
}

}  // namespace plait

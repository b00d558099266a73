#include "plait/ops/attention/attention_op.h"

#include <numeric>

#include "plait/ops/attention/attention_kernels.h"
#include "plait/ops/common/composed_op.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/loss/softmax.h"
#include "plait/ops/matmul/matmul.h"
#include "plait/ops/noise/dropout.h"
#include "plait/ops/reduce/reduce.h"

namespace plait {
namespace {

/// A matrix [queries, keys] that is 1 where the key is not later than the query.
Value causal_mask(Graph graph, int64_t queries, int64_t keys) {
  const auto positions = [&](int64_t count) {
    std::vector<double> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0.0);
    return graph.constant(Tensor::of({count}, numbers));
  };
  return positions(keys) <= reshape(positions(queries), {queries, 1});
}

/// Attention and its gradients as products of stacks of matrices, which hold all the scores at once.
class ComposedAttention {
 public:
  ComposedAttention(const std::vector<Value>& inputs, const Attributes& attributes)
      : node_(inputs, attributes),
        q_(heads_of(inputs, node_.q) * node_.scale),
        k_(heads_of(inputs, node_.k)),
        v_(heads_of(inputs, node_.v)),
        mask_(node_.masked ? inputs[node_.mask_input()] : Value()) {
    Value scores = matmul(q_, k_, {.transpose_b = true});
    if (node_.biased) scores = scores + inputs[node_.bias_input()];
    if (mask_) scores = where(mask_, scores, node_.fill);
    if (node_.causal) scores = where(causal_mask(q_.graph(), node_.q.length, node_.k.length), scores, kHiddenScore);
    // The softmax of hidden scores alone would be NaN, so a query that sees nothing gets scores of 0, and then zeros.
    const Value sees_any = mask_ || node_.biased ? max(not_equal(scores, kHiddenScore), {-1}, true) : Value();
    weights_ = sees_any ? where(sees_any, softmax(where(sees_any, scores, 0.0)), 0.0) : softmax(scores);
  }

  Value result() const { return join_heads(matmul(dropped(weights_), v_)); }

  std::vector<Value> gradients(const Value& upstream) const {
    const Value g = split_heads(upstream, node_.heads);
    const Value for_weights = dropped(matmul(g, v_, {.transpose_b = true}));
    Value for_scores = weights_ * (for_weights - sum(for_weights * weights_, {-1}, true));
    if (mask_) for_scores = where(mask_, for_scores, 0.0);
    const std::vector<Value> parts{join_heads(matmul(for_scores, k_) * node_.scale),
                                   join_heads(matmul(for_scores, q_, {.transpose_a = true})),
                                   join_heads(matmul(dropped(weights_), g, {.transpose_a = true}))};
    std::vector<Value> results;
    auto next = parts.begin();
    for (const int64_t count : node_.parts) {
      results.push_back(count == 1 ? *next : concat({next, next + count}, 2));
      next += count;
    }
    if (node_.biased) results.push_back(for_scores);
    return results;
  }

 private:
  Value heads_of(const std::vector<Value>& inputs, const AttentionNode::Operand& operand) const {
    const int64_t end = operand.begin + node_.heads * operand.head_width;
    const Value& source = inputs[operand.source];
    return split_heads(end - operand.begin == operand.stride ? source : slice(source, 2, operand.begin, end),
                       node_.heads);
  }

  Value dropped(const Value& x) const {
    if (node_.probability == 0) return x;
    return apply(dropout_op(), x, {}, {{"probability", node_.probability}, {"stream", node_.stream}});
  }

  AttentionNode node_;
  Value q_;
  Value k_;
  Value v_;
  Value mask_;
  Value weights_;
};

/// What the ops of both passes share. Being random is a property of an op, so those with dropout are ops of their own.
class AttentionPass : public ComposedOp {
 public:
  AttentionPass(std::string name, bool drops) : ComposedOp(std::move(name)), drops_(drops) {}

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }
  bool is_random() const override { return drops_; }

  double flops(const Value& node, int64_t batch_size) const override {
    const AttentionNode sizes(node.inputs(), node.attributes());
    const double passes = node.type().results.empty() ? 1 : 2;
    return 2 * passes * static_cast<double>(sizes.scores_shape().count(batch_size)) *
           static_cast<double>(sizes.q.head_width + sizes.v.head_width);
  }

 protected:
  AttentionNode checked(const Application& application, size_t further_inputs) const {
    AttentionNode node(application.inputs, application.attributes);
    application.expect_real_inputs(node.input_count() + further_inputs);
    if ((node.probability != 0) != drops_) fail("it cannot drop weights with the probability ", node.probability);
    return node;
  }

 private:
  bool drops_;
};

/// Its last input is the upstream gradient. Its results are the gradients for the sources, and with a bias that for the
/// scores. It computes the weights again, so that no memory grows with the square of the length.
class AttentionBackward : public AttentionPass {
 public:
  using AttentionPass::AttentionPass;

  Type infer(const Application& application) const override {
    const AttentionNode node = checked(application, 1);
    const Value& upstream = application.inputs.back();
    if (upstream.shape() != node.result_shape()) fail(upstream, " does not have the shape ", node.result_shape());
    Type type;
    for (size_t i = 0; i < node.parts.size(); ++i) type.results.push_back(application.inputs[i].type());
    if (node.biased) type.results.push_back({node.scores_shape()});
    return type;
  }

  std::vector<Value> composed(const std::vector<Value>& inputs, const Attributes& attributes) const override {
    return ComposedAttention(inputs, attributes).gradients(inputs.back());
  }

  Kernel kernel(const KernelSpec& spec) const override { return attention_kernel(spec); }
};

class Attention : public AttentionPass {
 public:
  Attention(const std::string& name, bool drops) : AttentionPass(name, drops), backward_(name + "_backward", drops) {}

  Type infer(const Application& application) const override { return {checked(application, 0).result_shape()}; }

  std::vector<Value> composed(const std::vector<Value>& inputs, const Attributes& attributes) const override {
    return {ComposedAttention(inputs, attributes).result()};
  }

  std::vector<Value> gradients(const Value& node, const std::vector<Value>& upstreams,
                               const std::vector<bool>& needed) const override {
    std::vector<Value> inputs = node.inputs();
    const AttentionNode sizes(inputs, node.attributes());
    inputs.push_back(upstreams[0]);
    const Value backward = node.graph().apply(backward_, inputs, node.attributes());
    std::vector<Value> shares(needed.size());
    for (size_t i = 0; i < sizes.parts.size(); ++i) {
      if (needed[i]) shares[i] = result_of(backward, i);
    }
    if (sizes.biased && needed.back()) shares.back() = result_of(backward, sizes.parts.size());
    return shares;
  }

  Kernel kernel(const KernelSpec& spec) const override { return attention_kernel(spec); }

 private:
  AttentionBackward backward_;
};

const Attention kAttention("attention", false);
const Attention kAttentionWithDropout("attention_with_dropout", true);

}  // namespace

Value attention_node(std::vector<Value> sources, const Value& mask, const Value& bias, AttentionSettings settings) {
  const Dim keys = sources.back().shape()[1];
  for (const Value& extra : {mask, bias}) {
    if (!extra) continue;
    Shape shape = extra.shape();
    shape.insert(shape.begin(), 4 - extra.rank(), Dim(1));
    const Value ranked = extra.rank() == 4 ? extra : reshape(extra, shape);
    shape.back() = keys;
    sources.push_back(broadcast_to(ranked, shape));
  }
  settings.masked = static_cast<bool>(mask);
  settings.biased = static_cast<bool>(bias);
  const Op& op = settings.probability == 0 ? kAttention : kAttentionWithDropout;
  return sources.front().graph().apply(op, sources, settings.attributes());
}

bool is_attention(const Value& node) { return node.is(kAttention) || node.is(kAttentionWithDropout); }

Value split_heads(const Value& x, int64_t heads) {
  return transpose(reshape(x, {x.shape()[0], x.shape()[1], heads, -1}), {0, 2, 1, 3});
}

Value join_heads(const Value& x) {
  const Shape& shape = x.shape();
  return reshape(transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

}  // namespace plait

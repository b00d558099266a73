#include "plait/models/autoencoder.h"

#include "plait/ops/ops.h"

namespace plait {
namespace {

Value encode(const Value& x, const std::string& name, int64_t hidden) {
  return x.graph().name(name, sigmoid(dense(x, name, hidden)));
}

Value decode(const Value& codes, const std::string& name, const Value& target) {
  return dense(codes, name + ".decoder", target.shape().fixed(1));
}

}  // namespace

Autoencoder sparse_autoencoder(const Arg& x, const SparseAutoencoderOptions& options) {
  const Composite scope("sparse_autoencoder", x);
  const Graph graph = x.graph();
  const Value rows = flatten(x);
  const Value h = encode(rows, options.name, options.hidden);
  const Value y = activate(decode(h, options.name, rows), options.output);
  const Value decay = l2(graph[options.name + ".weights"]) + l2(graph[options.name + ".decoder.weights"]);
  return {h, y,
          squared_error(y, rows) + options.decay * decay + options.sparsity_weight * kl_sparsity(h, options.sparsity)};
}

Autoencoder rectified_autoencoder(const Arg& x, const std::vector<EncoderLayer>& layers,
                                  const RectifiedAutoencoderOptions& options) {
  const Composite scope("rectified_autoencoder", x);
  if (layers.empty()) scope.fail("it needs at least one layer");
  const Value rows = flatten(x);
  std::vector<Value> levels{rows};
  for (const EncoderLayer& layer : layers) {
    const Value below = layer.dropout > 0 ? dropout(levels.back(), layer.dropout) : levels.back();
    levels.push_back(encode(below, layer.name, layer.hidden));
  }
  Value h = levels.back();
  for (size_t i = layers.size() - 1; i > 0; --i) h = relu(decode(h, layers[i].name, levels[i]));
  const Value z = decode(h, layers[0].name, rows);
  const Value y = options.signed_data ? z : relu(z);
  Value loss = options.signed_data ? squared_error(y, rows) : sum(0.5 * square(y) - rows * z) / x.graph().batch_size();
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].sparsity > 0) loss = loss + options.sparsity_weight * kl_sparsity(levels[i + 1], layers[i].sparsity);
  }
  return {levels.back(), y, loss};
}

}  // namespace plait

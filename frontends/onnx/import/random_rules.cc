// The ops that draw samples. They follow the model's seed, and not the node's.

#include "plait/frontends/onnx/common/messages.h"
#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/node.h"

namespace plait::onnx_files {
namespace {

ElementType sample_type(const ImportNode& node, ElementType otherwise) {
  return readable_type(node.integer("dtype", static_cast<int64_t>(otherwise)));
}

/// A real value with the shape of the samples.
Value sample_template(const ImportNode& node) {
  if (!node.inputs.empty()) return as_real(node.input(0));
  Shape shape(node.attributes.get<Dims>("shape"));
  if (node.fixed_batch > 0 && !shape.empty() && shape[0] == Dim(node.fixed_batch)) shape[0] = batch;
  return broadcast_to(node.graph.constant(0), shape);
}

Results import_random_normal(const ImportNode& node) {
  const auto draw = [&](const Values& x) {
    return random_normal_like(x[0]) * node.number("scale", 1) + node.number("mean", 0);
  };
  return {elementwise({sample_template(node)}, draw), sample_type(node, node.type())};
}

Results import_random_uniform(const ImportNode& node) {
  const double low = node.number("low", 0);
  const auto draw = [&](const Values& x) { return random_uniform_like(x[0]) * (node.number("high", 1) - low) + low; };
  return {elementwise({sample_template(node)}, draw), sample_type(node, node.type())};
}

Results import_bernoulli(const ImportNode& node) {
  const Value drawn = elementwise({node.real(0)}, [](const Values& x) { return random_uniform_like(x[0]) < x[0]; });
  const ElementType type = sample_type(node, node.type());
  return {cast(drawn, ElementType::boolean, type), type};
}

/// The largest logit, once each has got noise from Gumbel's distribution, is a sample of their softmax.
Results import_multinomial(const ImportNode& node) {
  const Value logits = node.real(0);
  if (logits.rank() != 2) fail("it needs [batch, classes], not ", logits.shape());
  const int64_t samples = checked_extent(node.integer("sample_size", 1), 1, "sample_size");
  const Value repeated = broadcast_to(with_unit_axis(logits, 1), {logits.shape()[0], samples, logits.shape()[1]});
  return {argmax(repeated - log(-log(random_uniform_like(repeated)))), sample_type(node, ElementType::int32)};
}

}  // namespace

ImportRules random_rules() {
  return {
      {"Bernoulli", {{"dtype", "seed"}, import_bernoulli, 0}},
      {"Multinomial", {{"dtype", "sample_size", "seed"}, import_multinomial, 0}},
      {"RandomNormal", {{"dtype", "mean", "scale", "seed", "shape"}, import_random_normal, 0}},
      {"RandomNormalLike", {{"dtype", "mean", "scale", "seed"}, import_random_normal, 0}},
      {"RandomUniform", {{"dtype", "high", "low", "seed", "shape"}, import_random_uniform, 0}},
      {"RandomUniformLike", {{"dtype", "high", "low", "seed"}, import_random_uniform, 0}},
  };
}

}  // namespace plait::onnx_files

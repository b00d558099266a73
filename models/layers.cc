#include "plait/models/layers.h"

#include "plait/ops/ops.h"

namespace plait {

Value activate(const Arg& x, Activation activation) {
  switch (activation) {
    case Activation::sigmoid:
      return sigmoid(x);
    case Activation::tanh:
      return tanh(x);
    case Activation::relu:
      return relu(x);
    case Activation::softplus:
      return softplus(x);
    default:
      return x;
  }
}

Value dense(const Arg& x, const std::string& name, int64_t units, const DenseOptions& options) {
  const Composite scope("dense", x);
  if (units < 1) scope.fail("a layer needs at least one unit, not ", units);
  Graph graph = x.graph();
  const Value rows = flatten(x);
  const Value y = matmul(rows, graph.parameter(name + ".weights", {rows.shape()[1], units}, options.weights));
  return options.bias ? y + graph.parameter(name + ".bias", {units}, init::zeros) : y;
}

Value conv(const Arg& images, const std::string& name, int64_t maps, Extent window, const ConvLayerOptions& options) {
  const Composite scope("conv", images);
  if (images.rank() != 4) scope.fail(images, " is not [batch, height, width, channels]");
  if (options.sliding.groups < 1) scope.fail("there must be at least one group, not ", options.sliding.groups);
  Graph graph = images.graph();
  const Shape shape{window.height, window.width, images.shape().fixed(3) / options.sliding.groups, maps};
  const Value y = conv2d(images, graph.parameter(name + ".weights", shape, options.weights), options.sliding);
  return options.bias ? y + graph.parameter(name + ".bias", {maps}, init::zeros) : y;
}

namespace {

Value norm_scale(const Composite& scope, const Value& x, const std::string& name) {
  if (x.rank() == 0 || x.shape().back().batched) scope.fail(x, " has no last axis of features");
  return x.graph().parameter(name + ".scale", {x.shape().back()}, init::constant(1));
}

Value norm_shift(const Value& scale, const std::string& name) {
  return scale.graph().parameter(name + ".shift", scale.shape(), init::zeros);
}

}  // namespace

Value batch_norm(const Arg& x, const std::string& name, const BatchNormOptions& options) {
  const Composite scope("batch_norm", x);
  const Value scale = norm_scale(scope, x, name);
  const Value shift = norm_shift(scale, name);
  const Value running_mean = x.graph().state(name + ".running_mean", scale.shape(), init::zeros);
  const Value running_variance = x.graph().state(name + ".running_variance", scale.shape(), init::constant(1));
  return batch_norm(x, scale, shift, running_mean, running_variance, options);
}

Value layer_norm(const Arg& x, const std::string& name, double epsilon) {
  const Composite scope("layer_norm", x);
  const Value scale = norm_scale(scope, x, name);
  return layer_norm(x, scale, norm_shift(scale, name), epsilon);
}

Value group_norm(const Arg& x, const std::string& name, int64_t groups, double epsilon) {
  const Composite scope("group_norm", x);
  const Value scale = norm_scale(scope, x, name);
  return group_norm(x, scale, norm_shift(scale, name), groups, epsilon);
}

Value rms_norm(const Arg& x, const std::string& name, double epsilon) {
  const Composite scope("rms_norm", x);
  return rms_norm(x, norm_scale(scope, x, name), epsilon);
}

Tensor random_connections(int64_t inputs, int64_t outputs, int64_t reads, Random random) {
  constexpr int64_t kMaxMaps = 2048;
  if (inputs > kMaxMaps || outputs > kMaxMaps)
    fail("a table of connections can have at most ", kMaxMaps, " maps on a side");
  if (reads < 1 || reads > inputs) fail("a map cannot read ", reads, " of ", inputs, " input maps");
  Tensor table({inputs, outputs});
  for (int64_t output = 0; output < outputs; ++output) {
    const std::vector<int64_t> order = random.fork(output).permutation(inputs);
    for (int64_t i = 0; i < reads; ++i) table.set(order[i] * outputs + output, 1);
  }
  return table;
}

Value weight_decay(const Arg& value, double lambda) {
  const Composite scope("weight_decay", value);
  Value total;
  for (const Value& source : ancestors({value})) {
    if (source.is(parameter_op()) && is_decayed(source)) total = total ? total + l2(source) : l2(source);
  }
  return total ? lambda * total : value.graph().constant(0);
}

}  // namespace plait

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

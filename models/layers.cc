#include "plait/models/layers.h"

#include "plait/ops/elementwise/integer.h"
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

namespace {

Value plus_bias(const Value& y, const std::string& name, bool bias) {
  return bias ? y + y.graph().parameter(name + ".bias", {y.shape().back()}, init::zeros) : y;
}

int64_t per_group(const Composite& scope, int64_t channels, int64_t groups) {
  if (groups < 1) scope.fail("there must be at least one group, not ", groups);
  if (channels % groups != 0) scope.fail(channels, " channels do not make ", groups, " equal groups");
  return channels / groups;
}

void check_layer_images(const Composite& scope, const Value& images) {
  if (images.rank() != 4 || Shape(images.shape().begin() + 1, images.shape().end()).batched()) {
    scope.fail(images, " is not [batch, height, width, channels]");
  }
}

}  // namespace

Value dense(const Arg& x, const std::string& name, int64_t units, const DenseOptions& options) {
  const Composite scope("dense", x);
  return linear(flatten(x), name, units, {options.bias, options.weights});
}

Value linear(const Arg& x, const std::string& name, int64_t units, const LinearOptions& options) {
  const Composite scope("linear", x);
  if (x.rank() < 2) scope.fail(x, " is not [batch, ..., features]");
  if (units < 1) scope.fail("a layer needs at least one unit, not ", units);
  const Value weights = x.graph().parameter(name + ".weights", {x.shape().back(), units}, options.weights);
  if (x.rank() == 2) return plus_bias(matmul(x, weights), name, options.bias);
  // The bias is added before the axes are restored, so that the product can absorb it.
  Shape shape = x.shape();
  shape.back() = units;
  return reshape(plus_bias(matmul(reshape(x, {-1, x.shape().back()}), weights), name, options.bias), shape);
}

Value embedding(const Arg& ids, const std::string& name, int64_t count, int64_t width, const Initializer& weights) {
  const Composite scope("embedding", ids);
  if (ids.type().kind != Kind::integer) scope.fail(ids, " must hold integers; to_integer converts reals");
  const Value table = ids.graph().parameter(name + ".weights", {count, width}, weights);
  // To `gather`, a negative id would count from the end.
  return gather(table, checked_integer(ids, 0, count - 1));
}

Value conv(const Arg& images, const std::string& name, int64_t maps, Extent window, const ConvLayerOptions& options) {
  const Composite scope("conv", images);
  check_layer_images(scope, images);
  const Shape shape{window.height, window.width, per_group(scope, images.shape().fixed(3), options.sliding.groups),
                    maps};
  const Value filters = images.graph().parameter(name + ".weights", shape, options.weights);
  return plus_bias(conv2d(images, filters, options.sliding), name, options.bias);
}

Value conv_transpose(const Arg& images, const std::string& name, int64_t maps, Extent window,
                     const ConvTransposeLayerOptions& options) {
  const Composite scope("conv_transpose", images);
  check_layer_images(scope, images);
  const ConvOptions& sliding = options.sliding;
  const Shape shape{window.height, window.width, per_group(scope, maps, sliding.groups), images.shape()[3]};
  const Value filters = images.graph().parameter(name + ".weights", shape, options.weights);
  const auto side = [&](int axis, int64_t Extent::*along) {
    return (images.shape().fixed(axis) - 1) * sliding.stride.*along + (window.*along - 1) * sliding.dilation.*along +
           1 - 2 * sliding.padding.*along;
  };
  const Extent size(side(1, &Extent::height), side(2, &Extent::width));
  return plus_bias(conv2d_transpose(images, filters, size, sliding), name, options.bias);
}

Value conv1d(const Arg& sequences, const std::string& name, int64_t maps, int64_t window,
             const Conv1dLayerOptions& options) {
  const Composite scope("conv1d", sequences);
  if (sequences.rank() != 3 || sequences.shape()[2].batched) scope.fail(sequences, " is not [batch, time, features]");
  const Shape shape{window, per_group(scope, sequences.shape().fixed(2), options.sliding.groups), maps};
  const Value filters = sequences.graph().parameter(name + ".weights", shape, options.weights);
  return plus_bias(conv1d(sequences, filters, options.sliding), name, options.bias);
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

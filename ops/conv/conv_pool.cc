#include "plait/graph/base/loop_nest.h"
#include "plait/graph/rewrite.h"
#include "plait/ops/conv/conv_kernels.h"
#include "plait/ops/conv/conv_op.h"
#include "plait/ops/conv/fft/fft_conv.h"
#include "plait/ops/conv/fft/fft_plan.h"
#include "plait/ops/conv/padded_copy.h"
#include "plait/ops/elementwise/activations.h"
#include "plait/ops/pool/pool_kernels.h"

namespace plait {
namespace {

struct ConvPoolSizes {
  ConvSizes conv;
  PoolSizes pool;
  bool by_maximum = false;
  const ElementwiseOp* activation = nullptr;  ///< It is null if there is none.
};

MapsConsumer activating_and_pooling(const ConvPoolSizes& sizes, DType dtype) {
  PoolSizes pooling = sizes.pool;
  pooling.channels = MachineModel::host().lanes(dtype);
  const Loop activate = sizes.activation != nullptr ? sizes.activation->loop(dtype) : nullptr;
  const auto consume = [=](const Call& call, void* maps, int64_t image, int64_t first, int64_t count) {
    const LoopOperand operand{maps};
    if (activate != nullptr) activate(&operand, maps, pooling.image_elements());
    pool({dtype, pooling, 1, sizes.by_maximum ? maps : nullptr, maps, call.scratch});
    LoopNest{{pooling.pooled.area(), pooling.channels, sizes.pool.channels}, {count, 1, 1}}.copy(
        dtype, call.scratch, advance(call.output, dtype, image * sizes.pool.pooled_elements() + first));
  };
  return {consume, pooling.pooled_elements() * size_of(dtype)};
}

/// The attributes of the convolution within a joined node.
Attributes attributes_of_conv(const Attributes& joined) {
  Attributes attributes{{"stride", Dims{1, 1}}, {"dilation", Dims{1, 1}}, {"groups", int64_t{1}}};
  if (joined.contains("conv_padding")) attributes["padding"] = joined.get<Dims>("conv_padding");
  return attributes;
}

/// Computes pool(activation(conv2d(images, filters, bias))) by FFT, so that the full maps never leave the cache. Its
/// attributes are the pool's, the flag "max" and, if there is any, the "conv_padding".
class ConvPoolOp : public Op {
 public:
  ConvPoolOp(std::string name, const ElementwiseOp* activation) : Op(std::move(name)), activation_(activation) {}

  const ElementwiseOp* activation() const { return activation_; }

  Type infer(const Application& application) const override {
    conv_op(ConvResult::maps).infer({application.inputs, attributes_of_conv(application.attributes)});
    const ConvPoolSizes sizes = sizes_of(application.inputs, application.attributes);
    return {{sizes.conv.count, sizes.pool.pooled.height, sizes.pool.pooled.width, sizes.conv.outputs}};
  }

  Value gradient(const Value& node, const Value& upstream, size_t index) const override {
    const ConvPoolSizes sizes = sizes_of(node.inputs(), node.attributes());
    const Value maps =
        node.graph().apply(conv_op(ConvResult::maps), node.inputs(), attributes_of_conv(node.attributes()));
    const Value activated = sizes.activation != nullptr ? apply(*sizes.activation, maps) : maps;
    const Value pooled = apply(pool_op(sizes.by_maximum), activated, {}, node.attributes());
    Value g = pooled.op().gradient(pooled, upstream, 0);
    if (sizes.activation != nullptr) g = sizes.activation->gradient(activated, g, 0);
    return g ? maps.op().gradient(maps, g, index) : Value();
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override { return kernel_for(spec, MachineModel::host()); }

  std::vector<KernelCandidate> candidates(const KernelSpec& spec, const Target& target) const override {
    const ConvSizes sizes = sizes_of(spec.node.inputs(), spec.node.attributes()).conv.on_padded_images();
    const std::optional<double> cycles = fft_cycles(ConvResult::maps, sizes, target, spec.parts);
    if (!cycles) return {};
    return {{kFftCandidate, *cycles, [this, spec, machine = target.machine] { return kernel_for(spec, machine); }}};
  }

  double flops(const Value& node, int64_t batch_size) const override {
    return sizes_of(node.inputs(), node.attributes()).conv.flops(batch_size);
  }

 private:
  ConvPoolSizes sizes_of(const std::vector<Value>& inputs, const Attributes& attributes) const {
    const ConvSizes conv = conv_sizes(ConvResult::maps, inputs, attributes_of_conv(attributes));
    return {conv, pool_sizes(conv.map, conv.outputs, attributes), attributes.flag("max"), activation_};
  }

  Kernel kernel_for(const KernelSpec& spec, const MachineModel& machine) const {
    const ConvPoolSizes sizes = sizes_of(spec.node.inputs(), spec.node.attributes());
    const MapsConsumer consumer = activating_and_pooling(sizes, spec.precision);
    return with_padded_copy(fft_kernel(ConvResult::maps, sizes.conv.on_padded_images(), spec, machine, consumer),
                            ConvResult::maps, sizes.conv, spec);
  }

  const ElementwiseOp* activation_;
};

const ConvPoolOp kConvLinearPool("conv2d_linear_pool", nullptr);
const ConvPoolOp kConvActivationPools[] = {{"conv2d_sigmoid_pool", &sigmoid_op()},
                                           {"conv2d_tanh_pool", &tanh_op()},
                                           {"conv2d_relu_pool", &relu_op()},
                                           {"conv2d_softplus_pool", &softplus_op()}};

const ConvPoolOp& conv_pool_op_for(const Value& activated) {
  for (const ConvPoolOp& op : kConvActivationPools) {
    if (activated.is(*op.activation())) return op;
  }
  return kConvLinearPool;
}

/// This applies only where nothing else reads the maps, as the backward pass of an activation or a maximum would.
Value join_conv_and_pool(const Value& node, Rewriter& rewriter) {
  if (!node.is(pool_op(true)) && !node.is(pool_op(false))) return {};
  const Value activated = node.input(0);
  const ConvPoolOp& fused = conv_pool_op_for(activated);
  const Value maps = fused.activation() != nullptr ? activated.input(0) : activated;
  if (!maps.is(conv_op(ConvResult::maps)) || !rewriter.used_once(activated) || !rewriter.used_once(maps)) return {};
  const std::optional<KernelCandidate> kernel = rewriter.likely_kernel(maps);
  if (!kernel || kernel->name != kFftCandidate) return {};
  Attributes attributes = node.attributes();
  attributes["max"] = int64_t{node.is(pool_op(true))};
  if (maps.attributes().contains("padding")) attributes["conv_padding"] = maps.attributes().get<Dims>("padding");
  return rewriter.graph().apply(fused, rewriter.inputs(maps), attributes);
}

const RewriteRule kJoinConvAndPool("join-conv-and-pool", RewriteRule::Pass::lower, join_conv_and_pool);

}  // namespace
}  // namespace plait

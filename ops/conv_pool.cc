#include "plait/graph/fused_loop.h"
#include "plait/graph/rewrite.h"
#include "plait/ops/conv_pool_kernel.h"

namespace plait {
namespace {

Attributes unit_steps() { return {{"stride", Dims{1, 1}}, {"dilation", Dims{1, 1}}, {"groups", int64_t{1}}}; }

/// pool(activation(conv2d(images, filters, bias))) as one op. Its attributes are the pool's, the flag "max", and the
/// name of the "activation", which may be empty.
class ConvPoolOp : public Op {
 public:
  ConvPoolOp() : Op("conv2d_pool") {}

  Type infer(const Application& application) const override {
    conv_op(ConvResult::maps).infer({application.inputs, unit_steps()});
    const ConvPoolSizes sizes = sizes_of(application.inputs, application.attributes);
    if (sizes.activation != nullptr) sizes.activation->infer({{application.inputs[0]}, {}});
    return {{sizes.conv.count, sizes.pool.pooled.height, sizes.pool.pooled.width, sizes.conv.outputs}};
  }

  Value gradient(const Value& node, const Value& upstream, size_t index) const override {
    const ConvPoolSizes sizes = sizes_of(node.inputs(), node.attributes());
    const Value maps = node.graph().apply(conv_op(ConvResult::maps), node.inputs(), unit_steps());
    const Value activated = sizes.activation != nullptr ? apply(*sizes.activation, maps) : maps;
    const Value pooled = apply(pool_op(sizes.by_maximum), activated, {}, node.attributes());
    Value g = pooled.op().gradient(pooled, upstream, 0);
    if (sizes.activation != nullptr) g = sizes.activation->gradient(activated, g, 0);
    return g ? maps.op().gradient(maps, g, index) : Value();
  }

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    return conv_pool_kernel(sizes_of(spec.node.inputs(), spec.node.attributes()), spec.precision);
  }

  double flops(const Value& node, int64_t batch_size) const override {
    return sizes_of(node.inputs(), node.attributes()).conv.flops(batch_size);
  }

 private:
  static ConvPoolSizes sizes_of(const std::vector<Value>& inputs, const Attributes& attributes) {
    const ConvSizes conv = conv_sizes(ConvResult::maps, inputs, unit_steps());
    const auto& name = attributes.get<std::string>("activation");
    const auto* activation = dynamic_cast<const ElementwiseOp*>(find_op(name));
    if (activation == nullptr && !name.empty()) fail("'", name, "' is not an elementwise op");
    return {conv, pool_sizes(conv.map, conv.outputs, attributes), attributes.flag("max"), inputs.size() == 3,
            activation};
  }
};

const ConvPoolOp kConv2dPool;

/// Only where nothing else reads the maps, and so never in a backward pass: Toom and Cook's rounding would break ties
/// that a ReLU or a maximum there has to see.
const RewriteRule kJoinConvAndPool(
    [](const Value& node, Rewriter& rewriter) {
      constexpr double kMostEffort = 0.7;
      if (!node.is(pool_op(true)) && !node.is(pool_op(false))) return Value();
      const Value activated = node.input(0);
      const bool has_activation =
          is_elementwise(activated) && activated.input_count() == 1 && activated.attributes().empty();
      const Value maps = has_activation ? activated.input(0) : activated;
      if (!maps.is(conv_op(ConvResult::maps)) || maps.attributes() != unit_steps()) return Value();
      const ConvSizes sizes = conv_sizes(maps);
      const DType precision = rewriter.target().precision;
      if (!rewriter.used_once(activated) || !rewriter.used_once(maps) || rewriter.target().training ||
          sizes.outputs <= vector_lanes(precision) ||
          conv_pool_effort(sizes) > kMostEffort * lane_use(sizes.outputs, precision)) {
        return Value();
      }
      Attributes attributes = node.attributes();
      attributes["max"] = int64_t{node.is(pool_op(true))};
      attributes["activation"] = has_activation ? activated.op().name() : "";
      return rewriter.graph().apply(kConv2dPool, rewriter.inputs(maps), attributes);
    },
    RewriteRule::When::last);

}  // namespace
}  // namespace plait

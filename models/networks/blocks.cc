#include "plait/models/networks/blocks.h"

#include "plait/models/layers.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

int64_t sequence_width(const Composite& scope, const Value& x) {
  if (x.rank() != 3 || x.shape()[2].batched) scope.fail(x, " is not [batch, time, width]");
  return x.shape().fixed(2);
}

}  // namespace

Value conv_norm(const Arg& images, const std::string& name, int64_t maps, Extent window,
                const ConvNormOptions& options) {
  const Composite scope("conv_norm", images);
  const ConvOptions sliding{
      .stride = options.stride, .padding = {window.height / 2, window.width / 2}, .groups = options.groups};
  return batch_norm(conv(images, name, maps, window, {.bias = false, .weights = init::fan_in, .sliding = sliding}),
                    name);
}

Value residual_block(const Arg& images, const std::string& name, int64_t maps, Extent stride) {
  const Composite scope("residual_block", images);
  const Value first = relu(conv_norm(images, name + ".first", maps, 3, {.stride = stride}));
  const Value second = conv_norm(first, name + ".second", maps);
  if (stride == Extent(1) && second.shape() == images.shape()) return relu(second + images);
  return relu(second + conv_norm(images, name + ".shortcut", maps, 1, {.stride = stride}));
}

Value self_attention(const Arg& sequences, const std::string& name, const AttentionOptions& options) {
  const Composite scope("self_attention", sequences);
  const int64_t width = sequence_width(scope, sequences);
  const std::vector<Value> qkv = split(linear(sequences, name + ".qkv", 3 * width), width, 2);
  return linear(attention(qkv[0], qkv[1], qkv[2], options), name + ".output", width);
}

Value transformer_block(const Arg& sequences, const std::string& name, const TransformerOptions& options) {
  const Composite scope("transformer_block", sequences);
  const int64_t width = sequence_width(scope, sequences);
  const auto dropped = [&](const Value& x) { return options.dropout == 0 ? x : dropout(x, options.dropout); };
  const AttentionOptions attending{
      .heads = options.heads, .causal = options.causal, .mask = options.mask, .dropout = options.dropout};
  const Value h =
      sequences + dropped(self_attention(layer_norm(sequences, name + ".norm1"), name + ".attention", attending));
  const int64_t hidden = options.hidden == 0 ? 4 * width : options.hidden;
  const Value expanded = gelu(linear(layer_norm(h, name + ".norm2"), name + ".expand", hidden));
  return h + dropped(linear(expanded, name + ".contract", width));
}

}  // namespace plait

#pragma once

#include <string>

#include "plait/ops/attention/attention.h"
#include "plait/ops/conv/conv.h"

namespace plait {

// A block names its layers `name.LAYER`. Their weights start as PyTorch's do, at `init::fan_in`.

struct ConvNormOptions {
  Extent stride = 1;
  int64_t groups = 1;
};

/// A convolution without a bias, padded by half its window, and then batch norm. Both take the name itself.
Value conv_norm(const Arg& images, const std::string& name, int64_t maps, Extent window = 3,
                const ConvNormOptions& options = {});

/// The basic block of a ResNet, relu(second(relu(first(x))) + x), whose two layers are 3x3 `conv_norm`s. If the stride
/// or the maps change the shape, x takes the 1x1 `conv_norm` named `shortcut`.
Value residual_block(const Arg& images, const std::string& name, int64_t maps, Extent stride = 1);

/// Attention among the positions of `sequences` [batch, time, width]. The linear layer `qkv` gives the queries, keys
/// and values side by side, and the linear layer `output` mixes the heads.
Value self_attention(const Arg& sequences, const std::string& name, const AttentionOptions& options = {});

struct TransformerOptions {
  int64_t heads = 1;
  bool causal = false;
  Value mask;          ///< See `AttentionOptions::mask`.
  double dropout = 0;  ///< It acts on the attention's weights, and on each branch before that is added.
  int64_t hidden = 0;  ///< The units of the feed-forward layer. With 0, there are four times the width.
};

/// A pre-norm transformer layer, as in GPT-2: h = x + attention(norm1(x)), then h + contract(gelu(expand(norm2(h)))).
Value transformer_block(const Arg& sequences, const std::string& name, const TransformerOptions& options = {});

}  // namespace plait

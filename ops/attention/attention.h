#pragma once

#include <optional>

#include "plait/graph/builtins/builtins.h"

namespace plait {

struct AttentionOptions {
  /// The last axis is cut into this many equal parts, each of which attends for itself.
  int64_t heads = 1;
  /// Whether query i sees only the keys 0 to i.
  bool causal = false;
  /// A query sees only the keys for which this is not zero. It broadcasts to [batch, heads, queries, keys].
  Value mask;
  /// The factor of the scores. By default it is one over the square root of a head's width.
  std::optional<double> scale;
  /// The probability with which training drops a weight.
  double dropout = 0;
  /// This is added to the scaled scores, and broadcasts as the mask does. Minus infinity hides a key.
  Value bias;
};

/// Scaled dot-product attention, softmax(q·kᵀ · scale)·v for each head. It takes `q` [batch, queries, width],
/// `k` [batch, keys, width] and `v` [batch, keys, value width], and gives [batch, queries, value width]. A first axis
/// of size 1 broadcasts. A query that sees no key gives zeros.
Value attention(const Arg& q, const Value& k, const Value& v, const AttentionOptions& options = {});

}  // namespace plait

#pragma once

#include "plait/ops/attention/attention_node.h"

namespace plait {

/// Appends a node of "attention", or with dropout one of "attention_with_dropout". `mask` and `bias` may be empty, and
/// otherwise broadcast to [rows, heads, queries, keys].
Value attention_node(std::vector<Value> sources, const Value& mask, const Value& bias, AttentionSettings settings);

bool is_attention(const Value& node);

/// These turn [rows, time, width] into [rows, heads, time, width / heads], and back.
Value split_heads(const Value& x, int64_t heads);
Value join_heads(const Value& x);

}  // namespace plait

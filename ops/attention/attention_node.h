#pragma once

#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "plait/graph/graph.h"

namespace plait {

inline constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();

/// The attributes of an attention node.
///
/// Its first inputs are the *sources*, each [rows, time, columns]. They hold the queries, the keys and the values, and
/// one source may hold several of those side by side. Then come the mask and the bias if there are any, each
/// [rows or 1, heads or 1, queries or 1, keys].
struct AttentionSettings {
  static AttentionSettings read(const Attributes& attributes);
  Attributes attributes() const;

  int64_t heads = 1;
  int64_t width = 1;    ///< The columns of the queries, and of the keys, over all heads.
  Dims parts{1, 1, 1};  ///< How many of the three each source holds.
  double scale = 1;
  bool causal = false;
  bool masked = false;
  bool biased = false;
  double fill = kHiddenScore;  ///< The score of a key where the mask is zero.
  double probability = 0;      ///< Dropout's.
  int64_t stream = 0;
};

/// Where the operands of an attention node lie. Constructing it checks them.
struct AttentionNode : AttentionSettings {
  /// The queries, the keys or the values, as some columns of a source.
  struct Operand {
    size_t source = 0;
    int64_t length = 0;
    int64_t begin = 0;
    int64_t head_width = 0;
    int64_t stride = 0;  ///< The columns of the source.
  };

  /// Any inputs after the bias are ignored.
  AttentionNode(const std::vector<Value>& inputs, const Attributes& attributes);

  size_t mask_input() const { return parts.size(); }
  size_t bias_input() const { return parts.size() + (masked ? 1 : 0); }
  size_t input_count() const { return bias_input() + (biased ? 1 : 0); }
  Shape scores_shape() const { return {rows, heads, q.length, k.length}; }
  Shape result_shape() const { return {rows, q.length, heads * v.head_width}; }

  Dim rows;
  Operand q;
  Operand k;
  Operand v;
};

}  // namespace plait

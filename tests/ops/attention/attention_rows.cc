#include <cmath>
#include <limits>

#include "tests/ops/table.h"

namespace plait {
namespace {

/// Attention by its definition. `offset` is added to the score at {row, head, query, key}.
Array attended(const Arrays& x, const AttentionOptions& options, const std::function<double(const Dims&)>& offset) {
  const Array& q = x[0];
  const Array& k = x[1];
  const Array& v = x[2];
  const int64_t width = q.dims[2] / options.heads;
  return tabulate({k.dims[0], q.dims[1], v.dims[2]}, [&](const Dims& at) {
    const int64_t head = at[2] / (v.dims[2] / options.heads);
    double total = 0;
    double weighted = 0;
    for (int64_t key = 0; key < k.dims[1] && !(options.causal && key > at[1]); ++key) {
      double dot = 0;
      for (int64_t i = head * width; i < (head + 1) * width; ++i) dot += q[{at[0], at[1], i}] * k[{at[0], key, i}];
      const double weight =
          std::exp(dot * options.scale.value_or(std::pow(width, -0.5)) + offset({at[0], head, at[1], key}));
      total += weight;
      weighted += weight * v[{at[0], key, at[2]}];
    }
    return total == 0 ? 0 : weighted / total;
  });
}

/// A fourth operand of integers is the mask. One of reals is the bias, and a fifth then says where that is finite.
Row attention_row(const std::string& variant, const std::vector<Sample>& operands, const AttentionOptions& options) {
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto build = [=](const Values& x) {
    AttentionOptions all = options;
    if (x.size() == 4) all.mask = x[3];
    if (x.size() == 5) all.bias = where(to_real(x[4]), x[3], -kInfinity);
    return attention(x[0], x[1], x[2], all);
  };
  const auto expect = [=](const Arrays& x) {
    return attended(x, options, [&](const Dims& at) {
      if (x.size() > 3 && x.back()[at] == 0) return -kInfinity;
      return x.size() == 5 ? x[3][at] : 0;
    });
  };
  return {.op = "attention", .variant = variant, .operands = operands, .build = build, .expect = expect};
}

Row naming(const std::string& op, Row row) {
  row.op = op;
  return row;
}

/// The queries, the keys and the values are slices of one operand, whose gradient the backward op writes whole.
Row projection_row() {
  const AttentionOptions options{.heads = 2, .causal = true};
  const auto build = [=](const Values& x) {
    const Values parts = split(x[0], {4, 4, 6}, 2);
    return attention(parts[0], parts[1], parts[2], options);
  };
  const auto expect = [=](const Arrays& x) {
    const auto part = [&](int64_t begin, int64_t width) {
      return tabulate({7, 5, width}, [&](const Dims& at) { return x[0][{at[0], at[1], begin + at[2]}]; });
    };
    return attended({part(0, 4), part(4, 4), part(8, 6)}, options, [](const Dims&) { return 0.0; });
  };
  return {"attention_backward", "of_one_projection", {reals({batch, 5, 14}, -1, 1)}, build, expect};
}

}  // namespace

void add_attention_rows(Table& table) {
  const Sample q = reals({batch, 4, 6}, -1, 1);
  const Sample k = reals({batch, 3, 6}, -1, 1);
  const Sample v = reals({batch, 3, 4}, -1, 1);
  table.insert(
      table.end(),
      {
          attention_row("shared_queries", {reals({1, 2, 6}), k, v}, {.scale = 0.3}),
          attention_row("causal_heads", {q, k, v}, {.heads = 2, .causal = true}),
          // Half of these masks is zero, so some queries see no key at all.
          attention_row("masked", {q, k, v, integers({batch, 1, 1, 3}, 0, 2)}, {.heads = 2, .causal = true}),
          attention_row("biased", {q, k, v, reals({2, 4, 3}), integers({batch, 1, 4, 3}, 0, 2)}, {.heads = 2}),
          projection_row(),
          naming("attention_with_dropout", attention_row("", {q, k, v}, {.heads = 2, .dropout = 0.3})),
          naming("attention_with_dropout_backward",
                 attention_row("", {q, k, v, integers({batch, 1, 4, 1}, 0, 2)}, {.causal = true, .dropout = 0.3})),
      });
}

}  // namespace plait

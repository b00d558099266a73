#include "plait/ops/attention/attention.h"

#include <cmath>

#include "plait/ops/attention/attention_op.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/elementwise/integer.h"
#include "plait/ops/layout/layout.h"

namespace plait {
namespace {

void check_attention(const Composite& call, const Value& q, const Value& k, const Value& v, int64_t heads) {
  if (heads < 1) call.fail("there must be at least one head, not ", heads);
  for (const Value& x : {q, k, v}) {
    if (x.rank() != 3 || x.shape()[1].batched || x.shape()[2].batched) call.fail(x, " is not [batch, time, width]");
    if (x.shape().fixed(2) % heads != 0) call.fail("the width of ", x, " cannot be shared among ", heads, " heads");
  }
  if (q.shape()[2] != k.shape()[2]) call.fail("the queries ", q, " and the keys ", k, " differ in width");
  if (k.shape()[1] != v.shape()[1]) call.fail("the keys ", k, " and the values ", v, " differ in length");
}

/// Checks a mask or a bias, and gives it as reals.
Value like_scores(const Composite& call, const Value& x, const Shape& scores) {
  if (broadcast(x.shape(), scores) != scores) {
    call.fail(x, " does not broadcast to [batch, heads, queries, keys], which is ", scores);
  }
  return x.type().kind == Kind::real ? x : to_real(x);
}

/// Gives 1 where the mask shows a key, and 0 elsewhere. A mask of 0 and minus infinity, which is meant to be added,
/// would show just the wrong keys. So negative numbers are refused: at once in a constant, and otherwise by the run.
Value shown_by(const Composite& call, const Value& mask, const Shape& scores) {
  constexpr const char* kRefusal =
      "the mask has a negative number; give one that is to be added to the scores as .bias";
  const Value reals = like_scores(call, mask, scores);
  Value shown = not_equal(reals, 0.0);
  if (!mask.is(constant_op())) {
    return to_real(checked_integer(where(reals < 0.0, -1.0, shown), 0, 1, Fractions::refused, kRefusal));
  }
  const auto& numbers = mask.attributes().get<Tensor>("values");
  for (int64_t i = 0; i < numbers.size(); ++i) {
    if (numbers.at(i) < 0) call.fail(kRefusal);
  }
  return shown;
}

}  // namespace

Value attention(const Arg& q, const Value& k, const Value& v, const AttentionOptions& options) {
  const Composite call("attention", q);
  const int64_t heads = options.heads;
  check_attention(call, q, k, v, heads);
  const int64_t head_width = q.shape().fixed(2) / heads;
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(head_width)));
  Shape rows{1};
  for (const Value& x : {Value(q), k, v}) {
    const std::optional<Shape> both = broadcast(rows, {x.shape()[0]});
    if (!both) call.fail("the first axes of ", q, ", ", k, " and ", v, " do not broadcast");
    rows = *both;
  }
  std::vector<Value> sources{q, k, v};
  for (Value& x : sources) x = broadcast_to(x, {rows[0], x.shape()[1], x.shape()[2]});
  const Shape scores{rows[0], heads, q.shape()[1], k.shape()[1]};
  const Value mask = options.mask ? shown_by(call, options.mask, scores) : Value();
  const Value bias = options.bias ? like_scores(call, options.bias, scores) : Value();
  return attention_node(sources, mask, bias,
                        {.heads = heads,
                         .width = q.shape().fixed(2),
                         .scale = scale,
                         .causal = options.causal,
                         .probability = options.dropout,
                         .stream = q.graph().unused_stream()});
}

}  // namespace plait

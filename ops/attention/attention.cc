#include "plait/ops/attention/attention.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/elementwise/integer.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/loss/softmax.h"
#include "plait/ops/matmul/matmul.h"
#include "plait/ops/noise/noise.h"
#include "plait/ops/reduce/reduce.h"

namespace plait {
namespace {

constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();

void check_attention(const Composite& call, const Value& q, const Value& k, const Value& v, int64_t heads) {
  if (heads < 1) call.fail("there must be at least one head, not ", heads);
  for (const Value& x : {q, k, v}) {
    if (x.rank() != 3 || x.shape()[1].batched || x.shape()[2].batched) call.fail(x, " is not [batch, time, width]");
    if (x.shape().fixed(2) % heads != 0) call.fail("the width of ", x, " cannot be shared among ", heads, " heads");
  }
  if (q.shape()[2] != k.shape()[2]) call.fail("the queries ", q, " and the keys ", k, " differ in width");
  if (k.shape()[1] != v.shape()[1]) call.fail("the keys ", k, " and the values ", v, " differ in length");
}

/// Turns [batch, time, width] into [batch, heads, time, width / heads].
Value split_heads(const Value& x, int64_t heads) {
  return transpose(reshape(x, {x.shape()[0], x.shape()[1], heads, -1}), {0, 2, 1, 3});
}

/// A matrix [queries, keys] that is 1 where the key is not later than the query.
Value causal_mask(Graph graph, int64_t queries, int64_t keys) {
  const auto positions = [&](int64_t count) {
    std::vector<double> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0.0);
    return graph.constant(Tensor::of({count}, numbers));
  };
  return positions(keys) <= reshape(positions(queries), {queries, 1});
}

/// Gives a mask or a bias the four axes of the scores.
Value like_scores(const Composite& call, const Value& x, const Value& scores) {
  if (broadcast(x.shape(), scores.shape()) != scores.shape()) {
    call.fail(x, " does not broadcast to [batch, heads, queries, keys], which is ", scores.shape());
  }
  Shape shape = x.shape();
  shape.insert(shape.begin(), scores.rank() - x.rank(), Dim(1));
  return reshape(x.type().kind == Kind::real ? x : to_real(x), shape);
}

/// Gives 1 where the mask shows a key, and 0 elsewhere. A mask of 0 and minus infinity, which is meant to be added,
/// would show just the wrong keys. So negative numbers are refused: at once in a constant, and otherwise by the run.
Value shown_by(const Composite& call, const Value& mask, const Value& scores) {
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
  Value scores = matmul(split_heads(q * scale, heads), split_heads(k, heads), {.transpose_b = true});

  Value visible;
  const auto restrict_to = [&](const Value& mask) { visible = visible ? visible * mask : mask; };
  if (options.causal) restrict_to(causal_mask(q.graph(), q.shape().fixed(1), k.shape().fixed(1)));
  if (options.mask) restrict_to(shown_by(call, options.mask, scores));
  if (options.bias) {
    const Value bias = like_scores(call, options.bias, scores);
    restrict_to(not_equal(bias, kHiddenScore));
    scores = scores + bias;
  }

  // The softmax of hidden scores alone would be NaN, so a query that sees nothing gets scores of 0, and later zeros.
  const Value sees_any = options.mask || options.bias ? max(visible, {-1}, true) : Value();
  if (sees_any) {
    scores = where(visible, scores, where(sees_any, kHiddenScore, 0.0));
  } else if (visible) {
    scores = where(visible, scores, kHiddenScore);
  }
  const Value weights = options.dropout == 0 ? softmax(scores) : dropout(softmax(scores), options.dropout);
  Value mixed = matmul(weights, split_heads(v, heads));
  if (sees_any) mixed = where(sees_any, mixed, 0.0);
  return reshape(transpose(mixed, {0, 2, 1, 3}), {mixed.shape()[0], q.shape()[1], v.shape()[2]});
}

}  // namespace plait

// Recognizes attention where it is written with products and a softmax, and has the op read its operands where they
// lie.

#include <algorithm>
#include <cmath>

#include "plait/graph/idiom.h"
#include "plait/ops/attention/attention_op.h"
#include "plait/ops/common/patterns.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/layout/strided_view.h"
#include "plait/ops/loss/softmax.h"
#include "plait/ops/matmul/batched_matmul.h"
#include "plait/ops/noise/dropout.h"

namespace plait {
namespace {

/// If `node` multiplies or divides a value by a known number, these are that value and the factor.
std::optional<std::pair<Value, double>> as_multiple(const Value& node) {
  auto multiple = with_number(node, multiply_op());
  if (node.is(divide_op()) && node.input(0).shape() == node.shape()) {
    if (const std::optional<double> divisor = known_number(node.input(1))) multiple = {node.input(0), 1 / *divisor};
  }
  return multiple && std::isnormal(static_cast<float>(multiple->second)) ? multiple : std::nullopt;
}

/// The queries, the keys or the values, as a multiple of some columns of a source that is seen as [rows, time, stride].
struct HeadColumns {
  Value source;
  Shape shape;
  int64_t begin = 0;
  int64_t end = 0;
  double factor = 1;
  /// If this is not empty, the source must first be brought to the shape `stored` and then transposed in this order.
  Dims order;
  Shape stored;
};

/// Looks for the earliest value that holds the heads of `x` side by side. `x` has the elements of `stored`, whose axes
/// of rows, time, heads and columns are those in `order`.
HeadColumns find_columns(const Value& x, const Shape& stored, const Dims& order, bool may_scale) {
  const Dim rows = stored[0];
  const int64_t length = stored.fixed(order[1]);
  const int64_t head_width = stored.fixed(order[3]);
  const int64_t width = stored.fixed(order[2]) * head_width;
  HeadColumns found{x, {rows, length, width}, 0, width, 1, order, stored};
  double factor = 1;
  for (std::optional<StridedView> view = StridedView(x, stored); view;) {
    const int64_t count = view->source.shape().count();
    const int64_t stride = count / (rows.factor * length);
    const Dims wanted{length * stride, stride, head_width, 1};
    bool fits = count == rows.factor * length * stride && view->offset + width <= stride;
    for (size_t i = 0; i < 4; ++i) fits = fits && (view->sizes[order[i]] == 1 || view->strides[order[i]] == wanted[i]);
    if (fits) found = {view->source, {rows, length, stride}, view->offset, view->offset + width, factor};
    if (const auto multiple = may_scale ? as_multiple(view->source) : std::nullopt) {
      view->source = multiple->first;
      factor *= multiple->second;
    } else {
      view = view->through_source();
    }
  }
  return found;
}

/// The number of operands from `first` on that fill one source side by side, or else 1.
int64_t count_side_by_side(const std::array<HeadColumns, 3>& operands, size_t first) {
  const HeadColumns& lead = operands[first];
  int64_t end = 0;
  for (size_t i = first; i < operands.size(); ++i) {
    const HeadColumns& next = operands[i];
    if (next.source != lead.source || next.shape != lead.shape || next.begin != end || !next.order.empty()) break;
    end = next.end;
    if (end == lead.shape.fixed(2)) return static_cast<int64_t>(i - first) + 1;
  }
  return 1;
}

Dims parts_of(const std::array<HeadColumns, 3>& operands) {
  Dims parts;
  for (size_t first = 0; first < operands.size(); first += parts.back()) {
    parts.push_back(count_side_by_side(operands, first));
  }
  return parts;
}

/// Builds the sources of a node, and completes its settings.
std::vector<Value> build_sources(const std::array<HeadColumns, 3>& operands, AttentionSettings& settings,
                                 Idiom::Operands operand) {
  settings.parts = parts_of(operands);
  settings.width = operands[0].end - operands[0].begin;
  settings.scale *= operands[0].factor * operands[1].factor;
  std::vector<Value> sources;
  size_t first = 0;
  for (const int64_t count : settings.parts) {
    const HeadColumns& lead = operands[first];
    first += count;
    const int64_t end = operands[first - 1].end;
    Value source = operand(lead.source);
    if (!lead.order.empty()) source = transpose(reshape(source, lead.stored), lead.order);
    source = reshape(source, lead.shape);
    sources.push_back(end - lead.begin == lead.shape.fixed(2) ? source : slice(source, 2, lead.begin, end));
  }
  return sources;
}

/// Whether a score of this size gives a weight of zero beside any other that float32 holds.
bool always_hides(double score) { return score <= std::numeric_limits<float>::lowest(); }

/// Whether `mask` is known, and `fits(element, is_later)` holds throughout, where `is_later` says that the key is later
/// than the query.
bool follows_the_diagonal(const Value& mask, const Shape& scores, FunctionRef<bool(float, bool)> fits) {
  if (mask.rank() < 2 || !std::equal(scores.end() - 2, scores.end(), mask.shape().end() - 2)) return false;
  const std::optional<Tensor> elements = known_elements(mask, DType::float32);
  if (!elements) return false;
  const int64_t queries = scores.fixed(-2);
  const int64_t keys = scores.fixed(-1);
  const float* next = elements->data<float>();
  for (int64_t line = 0; line < elements->size() / keys; ++line) {
    for (int64_t key = 0, query = line % queries; key < keys; ++key) {
      if (!fits(*next++, key > query)) return false;
    }
  }
  return true;
}

bool is_plain_product(const Value& node) {
  return node.is(batched_matmul_op()) && !node.attributes().flag("transpose_a");
}

/// What is done to the product of the queries and the keys before the softmax.
struct WrittenScores {
  /// A choice between the scores and a number.
  struct Choice {
    Value condition;
    bool hides_where_true = false;
    double fill = 0;
  };

  /// Reads a product that is scaled, then has biases added, and then goes through choices. Of a sum of two such values,
  /// it tries both terms.
  static std::optional<WrittenScores> read(const Value& node, int steps_left = 6) {
    if (is_plain_product(node)) return WrittenScores{.product = node};
    if (steps_left == 0) return std::nullopt;
    if (const auto multiple = as_multiple(node)) {
      std::optional<WrittenScores> scores = read(multiple->first, steps_left - 1);
      if (!scores || !scores->biases.empty() || !scores->choices.empty()) return std::nullopt;
      scores->scale *= multiple->second;
      return scores;
    }
    if (!node.is(add_op()) && !node.is(where_op())) return std::nullopt;
    const size_t last = node.input_count() - 1;
    for (const size_t side : {last - 1, last}) {
      const Value other = node.input(2 * last - 1 - side);
      std::optional<WrittenScores> scores =
          node.input(side).shape() == node.shape() ? read(node.input(side), steps_left - 1) : std::nullopt;
      if (!scores) continue;
      if (node.is(add_op())) {
        scores->biases.push_back(other);
        scores->biased_after_choice = scores->biased_after_choice || !scores->choices.empty();
      } else if (const std::optional<double> fill = known_number(other)) {
        scores->choices.push_back({node.input(0), side == last, *fill});
      } else {
        continue;
      }
      return scores;
    }
    return std::nullopt;
  }

  /// Takes out the biases and choices that hide just the later keys, and says whether there were any. Where other keys
  /// are hidden too, a query may see none, and then a finite score counts.
  bool take_causal_masks() {
    const bool alone = biases.size() + choices.size() == 1;
    const auto hides = [&](double score) { return alone ? always_hides(score) : score == kHiddenScore; };
    const auto is_causal_bias = [&](const Value& bias) {
      return follows_the_diagonal(bias, product.shape(),
                                  [&](float x, bool later) { return later ? hides(x) : x == 0; });
    };
    const auto is_causal_choice = [&](const Choice& choice) {
      return hides(choice.fill) && follows_the_diagonal(choice.condition, product.shape(), [&](float x, bool later) {
               return ((x != 0) == choice.hides_where_true) == later;
             });
    };
    // The op hides the later keys last, so no choice may give them a score again.
    const bool may_take = alone || std::ranges::all_of(choices, hides, &Choice::fill);
    return may_take && std::erase_if(biases, is_causal_bias) + std::erase_if(choices, is_causal_choice) > 0;
  }

  Value product;
  double scale = 1;
  std::vector<Value> biases;
  std::vector<Choice> choices;
  bool biased_after_choice = false;
};

/// Exporters turn the NaN of a query that sees no key into zeros, which the op gives by itself.
Value under_nan_guard(const Value& node) {
  if (!node.is(where_op())) return node;
  const Value weights = node.input(2);
  const Value is_nan = node.input(0);
  const bool guards = is_nan.is(equal_op()) && is_nan.input(0).is(equal_op()) &&
                      is_nan.input(0).inputs() == std::vector{weights, weights} && node.shape() == weights.shape() &&
                      known_number(is_nan.input(1)) == 0.0 && known_number(node.input(1)) == 0.0;
  return guards ? weights : node;
}

/// Gives a stack of matrices an axis of heads if it has none.
Shape with_heads(Shape shape) {
  if (shape.rank() == 3) shape.insert(shape.begin() + 1, 1);
  return shape;
}

Value recognize_attention(const Value& node, Idiom::Operands operand) {
  if (!is_plain_product(node) || node.rank() > 4) return {};
  AttentionSettings settings;
  Value weights = node.input(0);
  if (weights.is(dropout_op())) {
    settings.probability = weights.attributes().get<double>("probability");
    settings.stream = weights.attributes().get<int64_t>("stream");
    weights = weights.input(0);
  }
  weights = under_nan_guard(weights);
  std::optional<WrittenScores> scores = weights.is(softmax_op()) ? WrittenScores::read(weights.input(0)) : std::nullopt;
  if (!scores) return {};
  const std::array<Value, 3> stacks{scores->product.input(0), scores->product.input(1), node.input(1)};
  for (const Value& x : stacks) {
    const Shape& shape = x.shape();
    if (x.rank() != node.rank() || !std::equal(shape.begin(), shape.end() - 2, node.shape().begin()) ||
        Shape(shape.begin() + 1, shape.end()).batched()) {
      return {};
    }
  }
  settings.causal = scores->take_causal_masks();
  if (scores->choices.size() > 1) return {};
  const WrittenScores::Choice* const choice = scores->choices.empty() ? nullptr : scores->choices.data();
  if (choice != nullptr && choice->fill != kHiddenScore && scores->biased_after_choice) return {};

  const auto like_scores = [&](const Value& x) {
    return node.rank() == 3 && x.rank() == 3 ? reshape(operand(x), with_heads(x.shape())) : operand(x);
  };
  Value mask;
  if (choice != nullptr) {
    mask = choice->hides_where_true ? equal(like_scores(choice->condition), 0.0) : like_scores(choice->condition);
    settings.fill = choice->fill;
  }
  Value bias;
  for (const Value& term : scores->biases) bias = bias ? bias + like_scores(term) : like_scores(term);
  settings.heads = with_heads(node.shape()).fixed(1);
  settings.scale = scores->scale;
  const std::array<HeadColumns, 3> operands{
      find_columns(stacks[0], with_heads(stacks[0].shape()), {0, 2, 1, 3}, true),
      find_columns(stacks[1], with_heads(stacks[1].shape()), {0, 3, 1, 2}, true),
      find_columns(stacks[2], with_heads(stacks[2].shape()), {0, 2, 1, 3}, false)};
  const std::vector<Value> sources = build_sources(operands, settings, operand);
  const Value mixed = attention_node(sources, mask, bias, settings);
  return node.rank() == 3 ? mixed : split_heads(mixed, settings.heads);
}

const Idiom kAttentionIdiom = Idiom::of<recognize_attention>("recognize-attention");

/// Operands that are slices of one projection are read where they lie, and their gradients are written side by side.
Value join_attention_sources(const Value& node, Idiom::Operands operand) {
  if (!is_attention(node)) return {};
  const AttentionNode old(node.inputs(), node.attributes());
  if (old.parts.size() < 3) return {};
  const auto columns = [&](const AttentionNode::Operand& of, bool may_scale) {
    return find_columns(node.input(of.source), {old.rows, of.length, old.heads, of.head_width}, {0, 1, 2, 3},
                        may_scale);
  };
  const std::array<HeadColumns, 3> operands{columns(old.q, true), columns(old.k, true), columns(old.v, false)};
  if (parts_of(operands).size() == 3) return {};
  AttentionSettings settings = AttentionSettings::read(node.attributes());
  const std::vector<Value> sources = build_sources(operands, settings, operand);
  return attention_node(sources, old.masked ? operand(node.input(old.mask_input())) : Value(),
                        old.biased ? operand(node.input(old.bias_input())) : Value(), settings);
}

const Idiom kJoinSourcesIdiom = Idiom::of<join_attention_sources>("join-attention-sources");

}  // namespace
}  // namespace plait

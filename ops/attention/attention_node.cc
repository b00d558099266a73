#include "plait/ops/attention/attention_node.h"

#include <algorithm>
#include <numeric>

#include "plait/ops/noise/dropout.h"

namespace plait {

AttentionSettings AttentionSettings::read(const Attributes& attributes) {
  const bool drops = attributes.contains("probability");
  return {.heads = attributes.get<int64_t>("heads"),
          .width = attributes.get<int64_t>("width"),
          .parts = attributes.get<Dims>("parts"),
          .scale = attributes.get<double>("scale"),
          .causal = attributes.flag("causal"),
          .masked = attributes.contains("fill"),
          .biased = attributes.flag("biased"),
          .fill = attributes.contains("fill") ? attributes.get<double>("fill") : kHiddenScore,
          .probability = drops ? attributes.get<double>("probability") : 0,
          .stream = drops ? attributes.get<int64_t>("stream") : 0};
}

Attributes AttentionSettings::attributes() const {
  Attributes all{
      {"heads", heads},           {"width", width}, {"parts", parts}, {"scale", scale}, {"causal", int64_t{causal}},
      {"biased", int64_t{biased}}};
  if (masked) all["fill"] = fill;
  if (probability != 0) all.insert({{"probability", probability}, {"stream", stream}});
  return all;
}

AttentionNode::AttentionNode(const std::vector<Value>& inputs, const Attributes& attributes)
    : AttentionSettings(read(attributes)) {
  if (std::ranges::any_of(parts, [](int64_t count) { return count < 1 || count > 3; }) ||
      std::accumulate(parts.begin(), parts.end(), int64_t{0}) != 3) {
    fail("the parts ", to_string(parts), " are not those of queries, keys and values");
  }
  if (inputs.size() < input_count()) fail("it takes ", input_count(), " operands, not ", inputs.size());
  if (heads < 1 || width < 1 || width % heads != 0) fail(width, " columns cannot be shared among ", heads, " heads");
  if (stream < 0) fail("the stream must not be negative");
  check_drop_probability(probability);

  const std::array<Operand*, 3> operands{&q, &k, &v};
  for (size_t source = 0, next = 0; source < parts.size(); ++source) {
    const Value& x = inputs[source];
    const Shape& shape = x.shape();
    if (x.rank() != 3 || shape[1].batched || shape[2].batched) fail(x, " is not [batch, time, width]");
    if (source == 0) rows = shape[0];
    if (shape[0] != rows) fail(inputs[0], " and ", x, " differ in their first axis");
    int64_t left = shape.fixed(2);
    for (int64_t part = 0; part < parts[source]; ++part) {
      Operand* const operand = operands[next++];
      const int64_t columns = operand == &v ? left : width;
      const bool fits = part + 1 < parts[source] ? columns < left : columns == left;
      if (!fits || columns % heads != 0)
        fail("the width of ", x, " does not suit ", heads, " heads of ", width, " in all");
      *operand = {source, shape.fixed(1), shape.fixed(2) - left, columns / heads, shape.fixed(2)};
      left -= columns;
    }
  }
  if (k.length != v.length) fail("the keys and the values differ in length");
  const Shape scores = scores_shape();
  scores.count();
  for (size_t i = parts.size(); i < input_count(); ++i) {
    const Shape& shape = inputs[i].shape();
    if (shape.rank() != 4 || shape.back() != scores.back() || broadcast(shape, scores) != scores) {
      fail(inputs[i], " does not have a number for each key of the scores ", scores);
    }
  }
}

}  // namespace plait

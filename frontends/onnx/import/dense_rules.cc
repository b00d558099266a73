// Reductions, softmax and normalization.

#include <algorithm>

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/node.h"

namespace plait::onnx_files {
namespace {

/// Reduces over the sorted `axes`, and keeps them with size 1. No axes mean that each element is reduced alone.
using Reducer = std::function<Value(const Value& x, const Dims& axes)>;

Value sum_over(const Value& x, const Dims& axes) {
  return is_integer(x) || axes.empty() ? reduce_by_halves(Operation::add, x, axes) : sum(x, axes, true);
}

Value max_over(const Value& x, const Dims& axes) {
  return is_integer(x) || axes.empty() ? reduce_by_halves(Operation::maximum, x, axes) : max(x, axes, true);
}

Value min_over(const Value& x, const Dims& axes) {
  return is_integer(x) ? reduce_by_halves(Operation::minimum, x, axes) : -max_over(-x, axes);
}

Value mean_over(const Value& x, const Dims& axes) { return axes.empty() ? x : mean(x, axes, true); }

Value reduce_stored(const Value& x, const Dims& axes, const Reducer& reducer) {
  const Stored stored(x);
  Dims stored_axes;
  for (const int64_t axis : axes) stored_axes.push_back(stored.axis(axis));
  std::ranges::sort(stored_axes);
  return stored.logical(reducer(stored.value, stored_axes));
}

/// Reduces the first input over the axes that the node lists.
Value reduce_input(const ImportNode& node, const Value& x, const Reducer& reducer) {
  Dims axes = distinct_axes(x.shape(), node.list("axes", 1));
  if (axes.empty() && !node.attributes.flag("noop_with_empty_axes")) axes = sequence(x.rank());
  const Value kept = reduce_stored(x, axes, reducer);
  return node.integer("keepdims", 1) != 0 ? kept : without_axes(kept, axes);
}

ImportRule reduction_rule(std::function<Results(const ImportNode&)> convert) {
  return {{"axes", "keepdims", "noop_with_empty_axes"}, std::move(convert)};
}

/// A rule for a reduction of reals or integers.
ImportRule reduction(const Reducer& reducer) {
  return reduction_rule(
      [reducer](const ImportNode& node) { return wrapped(reduce_input(node, node.input(0), reducer), node.type()); });
}

ImportRule real_reduction(const Reducer& reducer) {
  return reduction_rule([reducer](const ImportNode& node) { return reduce_input(node, node.real(0), reducer); });
}

Value sum_of_squares_over(const Value& x, const Dims& axes) {
  return sum_over(is_integer(x) ? combine(Operation::multiply, x, x) : square(x), axes);
}

Results import_reduce_mean(const ImportNode& node) {
  if (!is_integer(node.input(0))) return reduce_input(node, node.input(0), mean_over);
  return reduce_input(node, node.input(0), [&](const Value& x, const Dims& axes) {
    const Value total = wrapped(sum_over(x, axes), node.type());
    return combine(Operation::divide, total, x.shape().count() / total.shape().count());
  });
}

Results import_log_sum_exp(const ImportNode& node) {
  return reduce_input(node, node.real(0), [&](const Value& x, const Dims& axes) {
    // The shift is kept finite, or an infinity would be subtracted from itself.
    const Value shift = stop_gradient(clip(max_over(x, axes), -node.largest_real(), node.largest_real()));
    return shift + log(sum_over(exp(x - shift), axes));
  });
}

Dims spatial_axes(const Value& x) {
  if (x.rank() < 3) fail("it needs [batch, channels, ...], not ", x.shape());
  return sequence(x.rank() - 2, 2);
}

ImportRule global_pool(const Reducer& reducer) {
  return {{},
          [=](const ImportNode& node) { return reduce_stored(node.real(0), spatial_axes(node.input(0)), reducer); }};
}

/// Reals that are largest where `x` is largest along the axis, or else where it is smallest.
Value ranking(const Value& x, int axis, bool largest) {
  if (!is_integer(x)) return largest ? x : -x;
  return as_real(combine(Operation::equal, x, largest ? max_over(x, {axis}) : min_over(x, {axis})));
}

ImportRule position_of_extreme(bool largest) {
  const auto convert = [largest](const ImportNode& node) -> Results {
    const int axis = node.input(0).shape().axis(node.integer("axis", 0));
    Value x = ranking(node.input(0), axis, largest);
    const bool from_end = node.attributes.flag("select_last_index");
    const int64_t last = from_end ? x.shape().fixed(axis) - 1 : 0;
    if (from_end) x = node.pick(x, axis, last + 1, [=](int64_t i) { return last - i; });
    Value position = argmax(x, axis);
    if (from_end) position = combine(Operation::subtract, number_like(position, last), position);
    if (node.integer("keepdims", 1) != 0) position = with_unit_axis(position, axis);
    return {position, ElementType::int64};
  };
  return {{"axis", "keepdims", "select_last_index"}, convert};
}

ImportRule softmax_rule(Value (*along_last_axis)(const Arg&)) {
  const auto convert = [along_last_axis](const ImportNode& node) {
    const Value x = node.real(0);
    const int axis = x.shape().axis(node.integer("axis", node.opset < 13 ? 1 : -1));
    if (node.opset < 13) {
      // These opsets treat the axis and all axes after it as one axis.
      const Shape matrix{joined_size(x.shape(), 0, axis), joined_size(x.shape(), axis, x.rank())};
      return reshaped(along_last_axis(reshaped(x, matrix)), x.shape());
    }
    return moved_axis(along_last_axis(moved_axis(x, axis, x.rank() - 1)), x.rank() - 1, axis);
  };
  return {{"axis"}, convert};
}

struct Moments {
  Value mean;
  Value variance;
};

Moments moments_over(const Value& x, const Dims& axes) {
  const Value mean = reduce_stored(x, axes, mean_over);
  const Value squares = elementwise({x, mean}, [](const Values& v) { return square(v[0] - v[1]); });
  return {mean, reduce_stored(squares, axes, mean_over)};
}

Value inverse_deviation(const ImportNode& node, const Value& variance) {
  return 1 / sqrt(variance + node.number("epsilon", 1e-5));
}

/// Shapes an input that has one element for each channel so that it is broadcast against the first input.
Value per_channel(const ImportNode& node, size_t index) {
  const Shape shape = node.input(0).shape();
  if (node.input(index).shape() != Shape{shape[shape.axis(1)]}) {
    fail("its input ", index + 1, " must have one element for each channel of ", shape);
  }
  return column(node.real(index), shape.rank() - 2);
}

Value normalize_channels(const ImportNode& node, const Moments& moments) {
  const Value scale = per_channel(node, 1);
  const Values operands{node.real(0), moments.mean, scale * inverse_deviation(node, moments.variance),
                        per_channel(node, 2)};
  return elementwise(operands, [](const Values& v) { return (v[0] - v[1]) * v[2] + v[3]; });
}

Results import_batch_normalization(const ImportNode& node) {
  if (node.output_count > 1) fail("only its form for inference, with one output, is supported");
  const Moments running{per_channel(node, 3), per_channel(node, 4)};
  const auto is_stored = [&](size_t index) { return is_leaf(node.input(index)) && !node.input(index).is(input_op()); };
  // A node whose scale is not trained is a fixed formula, and the rows of a loop cannot share statistics.
  const bool learns = node.input(1).is(parameter_op()) && is_stored(3) && is_stored(4) && !node.in_loop;
  if (!learns) return normalize_channels(node, running);

  // Each node has states of its own, because exporters share initializers that merely happen to be equal.
  const auto state = [&](size_t index, const char* name) {
    return node.graph.state(node.new_name(name), node.input(index).shape(),
                            init::from(node.folder.tensor(node.input(index))));
  };
  const Value mean = state(3, "running_mean");
  const Value variance = state(4, "running_variance");
  const int last = node.input(0).rank() - 1;
  const BatchNormOptions options{.momentum = 1 - node.number("momentum", 0.9), .epsilon = node.number("epsilon", 1e-5)};
  return moved_axis(batch_norm(moved_axis(node.real(0), 1, last), node.real(1), node.real(2), mean, variance, options),
                    last, 1);
}

Results import_instance_normalization(const ImportNode& node) {
  return normalize_channels(node, moments_over(node.real(0), spatial_axes(node.input(0))));
}

Results import_layer_normalization(const ImportNode& node) {
  const Value x = node.real(0);
  const int axis = x.shape().axis(node.integer("axis", -1));
  const Moments moments = moments_over(x, sequence(x.rank() - axis, axis));
  const Value inverse = inverse_deviation(node, moments.variance);
  const Shape features(x.shape().begin() + axis, x.shape().end());
  const Value scale = node.real(1);
  const Value shift = node.has(2) ? node.real(2) : Value();
  const auto fits = [&](const Value& vector) { return !vector || broadcast(vector.shape(), features) == features; };
  // A scale or a shift that differs between the rows is applied afterwards.
  const bool absorbs = !features.batched() && fits(scale) && fits(shift);
  const auto absorbed = [&](const Value& given, double otherwise) {
    return broadcast_to(absorbs && given ? given : x.graph().constant(otherwise), features);
  };
  // The other axes may stay in the order in which they are stored.
  const Stored stored(x);
  const bool is_last = std::ranges::equal(std::span(stored.order).subspan(axis), sequence(features.rank(), axis));
  const auto normalized = [&](const Value& rows) {
    return layer_norm(rows, absorbed(scale, 1), absorbed(shift, 0), node.number("epsilon", 1e-5));
  };
  Value y;
  if (features.batched()) {
    y = (x - moments.mean) * inverse;
  } else {
    y = is_last ? stored.logical(normalized(stored.value)) : normalized(x);
  }
  if (!absorbs) y = combine(Operation::multiply, y, scale);
  if (!absorbs && shift) y = combine(Operation::add, y, shift);
  // The statistics have the "stash type", which is float32 unless the node says otherwise.
  const ElementType stash = find_element_type(node.integer("stash_type", 1)).value_or(ElementType::float32);
  return Results({y, moments.mean, inverse}, {node.type(), stash, stash});
}

}  // namespace

Value sum_stored(const Value& x, const Dims& axes) { return reduce_stored(x, axes, sum_over); }

ImportRules dense_rules() {
  using X = const Value&;
  using Axes = const Dims&;
  return {
      {"ArgMax", position_of_extreme(true)},
      {"ArgMin", position_of_extreme(false)},
      {"BatchNormalization", {{"epsilon", "momentum", "spatial=1", "training_mode=0"}, import_batch_normalization, 3}},
      {"GlobalAveragePool", global_pool(mean_over)},
      {"GlobalMaxPool", global_pool(max_over)},
      {"InstanceNormalization", {{"epsilon"}, import_instance_normalization}},
      {"LayerNormalization", {{"axis", "epsilon", "stash_type=1|11"}, import_layer_normalization}},
      {"LogSoftmax", softmax_rule(log_softmax)},
      {"ReduceL1", reduction([](X x, Axes axes) { return sum_over(absolute_value(x), axes); })},
      {"ReduceL2", real_reduction([](X x, Axes axes) { return sqrt(sum_of_squares_over(x, axes)); })},
      {"ReduceLogSum", real_reduction([](X x, Axes axes) { return log(sum_over(x, axes)); })},
      {"ReduceLogSumExp", reduction_rule(import_log_sum_exp)},
      {"ReduceMax", reduction(max_over)},
      {"ReduceMean", reduction_rule(import_reduce_mean)},
      {"ReduceMin", reduction(min_over)},
      {"ReduceProd", reduction([](X x, Axes axes) { return reduce_by_halves(Operation::multiply, x, axes); })},
      {"ReduceSum", reduction(sum_over)},
      {"ReduceSumSquare", reduction(sum_of_squares_over)},
      {"Softmax", softmax_rule(softmax)},
  };
}

}  // namespace plait::onnx_files

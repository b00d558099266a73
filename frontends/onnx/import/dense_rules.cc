// Matrix products, reductions, softmax and normalization.

#include <algorithm>

#include "plait/frontends/onnx/import/node.h"

namespace plait::onnx_files {
namespace {

/// Reduces over axes that are sorted and not empty, and keeps them with size 1.
using Reducer = Value (*)(const Value& x, const Dims& axes);

Value with_unit_axis(const Value& x, int64_t from_end) {
  Shape shape = x.shape();
  shape.insert(shape.end() - from_end, 1);
  return reshaped(x, shape);
}

Value without_axes(const Value& x, Dims axes) {
  Shape shape = x.shape();
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) shape.erase(shape.begin() + axis);
  return reshaped(x, shape);
}

Results import_gemm(const ImportNode& node) {
  const auto matrix = [&](size_t index, const char* flag) {
    return permuted(node.real(index), node.attributes.flag(flag) ? Dims{1, 0} : Dims{0, 1});
  };
  const auto scaled = [&](const Value& x, const char* name) {
    return node.number(name, 1) == 1 ? x : node.number(name, 1) * x;
  };
  const Value a = matrix(0, "transA");
  const Value product = scaled(dense_product(a, matrix(1, "transB")), "alpha");
  return node.typed_like(0, node.has(2) ? product + scaled(node.real(2), "beta") : product);
}

Results import_matmul(const ImportNode& node) {
  Value a = node.real(0);
  Value b = node.real(1);
  if (a.rank() == 0 || b.rank() == 0) fail("it cannot multiply scalars");
  const bool is_row = a.rank() == 1;
  const bool is_column = b.rank() == 1;
  if (is_row) a = with_unit_axis(a, 1);
  if (is_column) b = with_unit_axis(b, 0);
  if (a.shape().back() != b.shape()[b.rank() - 2]) fail("it cannot multiply ", a.shape(), " by ", b.shape());
  // A stack of second matrices has no primitive: its products are written out and summed.
  const Value product = b.rank() == 2 ? dense_product(a, b) : sum(with_unit_axis(a, 0) * with_unit_axis(b, 2), {-2});
  Dims added;
  if (is_row) added.push_back(product.rank() - 2);
  if (is_column) added.push_back(product.rank() - 1);
  return node.typed_like(0, without_axes(product, added));
}

Value reduce_stored(const Value& x, const Dims& axes, Reducer reducer) {
  const Stored stored(x);
  Dims stored_axes;
  for (const int64_t axis : axes) stored_axes.push_back(stored.axis(axis));
  std::ranges::sort(stored_axes);
  if (std::ranges::adjacent_find(stored_axes) != stored_axes.end()) fail("the axes ", to_string(axes), " repeat one");
  return stored.logical(reducer(stored.value, stored_axes));
}

ImportRule reduction(Reducer reducer) {
  const auto convert = [reducer](const ImportNode& node) {
    const Value x = node.real(0);
    Dims axes = node.list("axes", 1);
    if (axes.empty() && node.attributes.flag("noop_with_empty_axes")) return node.input(0);
    if (axes.empty()) axes = sequence(x.rank());
    for (int64_t& axis : axes) axis = x.shape().axis(axis);
    const Value kept = reduce_stored(x, axes, reducer);
    return node.typed_like(0, node.integer("keepdims", 1) != 0 ? kept : without_axes(kept, axes));
  };
  return {{"axes", "keepdims", "noop_with_empty_axes"}, convert};
}

Value sum_over(const Value& x, const Dims& axes) { return sum(x, axes, true); }
Value mean_over(const Value& x, const Dims& axes) { return mean(x, axes, true); }
Value max_over(const Value& x, const Dims& axes) { return max(x, axes, true); }

/// Multiplies the halves of each axis until one element is left.
Value product_over(const Value& x, const Dims& axes) {
  Value product = x;
  for (const int64_t axis : axes) {
    while (product.shape().fixed(axis) > 1) {
      Dims after(x.rank());
      after[axis] = product.shape().fixed(axis) % 2;
      const Value even = pad_or_crop(product, Dims(x.rank()), after, 1);
      const int64_t half = even.shape().fixed(axis) / 2;
      const Value first_half = slice(even, axis, 0, half);
      product = first_half * slice(even, axis, half);
    }
  }
  return product;
}

Value log_sum_exp_over(const Value& x, const Dims& axes) {
  // The shift is kept finite, or an infinity would be subtracted from itself.
  const Value shift = stop_gradient(clip(max_over(x, axes), -0x1p127, 0x1p127));
  return shift + log(sum_over(exp(x - shift), axes));
}

Dims spatial_axes(const Value& x) {
  if (x.rank() < 3) fail("it needs [batch, channels, ...], not ", x.shape());
  return sequence(x.rank() - 2, 2);
}

ImportRule global_pool(Reducer reducer) {
  return {{},
          [=](const ImportNode& node) { return reduce_stored(node.real(0), spatial_axes(node.input(0)), reducer); }};
}

ImportRule position_of_extreme(bool largest) {
  const auto convert = [largest](const ImportNode& node) {
    Value x = largest ? node.real(0) : -node.real(0);
    const int axis = x.shape().axis(node.integer("axis", 0));
    const bool from_end = node.attributes.flag("select_last_index");
    const int64_t last = from_end ? x.shape().fixed(axis) - 1 : 0;
    if (from_end) x = node.pick(x, axis, last + 1, [=](int64_t i) { return last - i; });
    Value position = argmax(x, axis);
    if (from_end) position = to_integer(static_cast<double>(last) - to_real(position));
    return node.integer("keepdims", 1) != 0 ? with_unit_axis(position, x.rank() - 1 - axis) : position;
  };
  return {{"axis", "keepdims", "select_last_index"}, convert};
}

ImportRule softmax_rule(Value (*along_last_axis)(const Arg&)) {
  const auto convert = [along_last_axis](const ImportNode& node) {
    const Value x = node.real(0);
    const int axis = x.shape().axis(node.integer("axis", node.opset < 13 ? 1 : -1));
    if (node.opset < 13) {
      // These opsets take the axis and all after it as one.
      const Shape matrix{joined_size(x.shape(), 0, axis), joined_size(x.shape(), axis, x.rank())};
      return reshaped(along_last_axis(reshaped(x, matrix)), x.shape());
    }
    Dims order = sequence(x.rank());
    std::ranges::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
    const Value result = along_last_axis(permuted(x, order));
    order = sequence(x.rank());
    std::ranges::rotate(order.begin() + axis, order.end() - 1, order.end());
    return permuted(result, order);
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

/// The node's input `index`, which has one element for each channel of its first, shaped to be broadcast against it.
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
  return normalize_channels(node, {per_channel(node, 3), per_channel(node, 4)});
}

Results import_instance_normalization(const ImportNode& node) {
  return normalize_channels(node, moments_over(node.real(0), spatial_axes(node.input(0))));
}

Results import_layer_normalization(const ImportNode& node) {
  const Value x = node.real(0);
  const int axis = x.shape().axis(node.integer("axis", -1));
  const Moments moments = moments_over(x, sequence(x.rank() - axis, axis));
  const Value inverse = inverse_deviation(node, moments.variance);
  Values operands{x, moments.mean, inverse, node.real(1)};
  if (node.has(2)) operands.push_back(node.real(2));
  const Value y = elementwise(operands, [](const Values& v) {
    const Value scaled = (v[0] - v[1]) * v[2] * v[3];
    return v.size() > 4 ? scaled + v[4] : scaled;
  });
  return {y, moments.mean, inverse};
}

}  // namespace

ImportRules dense_rules() {
  using X = const Value&;
  using Axes = const Dims&;
  return {
      {"ArgMax", position_of_extreme(true)},
      {"ArgMin", position_of_extreme(false)},
      {"BatchNormalization", {{"epsilon", "momentum", "spatial=1", "training_mode=0"}, import_batch_normalization, 3}},
      {"Gemm", {{"alpha", "beta", "transA", "transB"}, import_gemm}},
      {"GlobalAveragePool", global_pool(mean_over)},
      {"GlobalMaxPool", global_pool(max_over)},
      {"InstanceNormalization", {{"epsilon"}, import_instance_normalization}},
      {"LayerNormalization", {{"axis", "epsilon", "stash_type=1|11"}, import_layer_normalization}},
      {"LogSoftmax", softmax_rule(log_softmax)},
      {"MatMul", {{}, import_matmul}},
      {"ReduceL1", reduction([](X x, Axes axes) { return sum_over(abs(x), axes); })},
      {"ReduceL2", reduction([](X x, Axes axes) { return sqrt(sum_over(square(x), axes)); })},
      {"ReduceLogSum", reduction([](X x, Axes axes) { return log(sum_over(x, axes)); })},
      {"ReduceLogSumExp", reduction(log_sum_exp_over)},
      {"ReduceMax", reduction(max_over)},
      {"ReduceMean", reduction(mean_over)},
      {"ReduceMin", reduction([](X x, Axes axes) { return -max_over(-x, axes); })},
      {"ReduceProd", reduction(product_over)},
      {"ReduceSum", reduction(sum_over)},
      {"ReduceSumSquare", reduction([](X x, Axes axes) { return sum_over(square(x), axes); })},
      {"Softmax", softmax_rule(softmax)},
  };
}

}  // namespace plait::onnx_files

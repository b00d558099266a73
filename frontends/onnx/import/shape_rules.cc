// Constants, casts, and the ops that compute or change shapes.

#include <algorithm>
#include <cmath>

#include "plait/frontends/onnx/common/messages.h"
#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/node.h"

namespace plait::onnx_files {
namespace {

Results import_constant(const ImportNode& node) {
  if (node.attributes.size() != 1) fail("it needs exactly one value");
  const Attribute& value = node.attributes.begin()->second;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return {node.constant(Tensor::of<int64_t>({}, {*integer})), ElementType::int64};
  }
  if (const auto* list = std::get_if<Dims>(&value)) return {node.constant(Tensor::of({-1}, *list)), ElementType::int64};
  if (const auto* number = std::get_if<double>(&value)) return node.graph.constant(*number);
  return {node.constant(node.attributes.get<Tensor>(node.attributes.begin()->first)), node.value_type};
}

Results import_constant_of_shape(const ImportNode& node) {
  const Value fill = node.graph.constant(node.get("value", Tensor::scalar(0)).reshaped({}));
  const Shape shape = node.sizes(0);
  return {shape.count() == 0 ? Value() : expanded(fill, shape), node.value_type};
}

/// The sizes that the second input lists. If this import makes a fixed batch dynamic, the size in the place of the
/// first input's batch axis follows the batch.
Shape target_shape(const ImportNode& node) {
  Shape shape = node.sizes(1);
  const Shape from = node.input(0).shape();
  const std::optional<int> axis = batch_axis(from);
  if (node.fixed_batch == 0 || !axis || shape.batched() || shape.rank() <= *axis) return shape;
  const int64_t size = shape[*axis].factor;
  if (size > 0 && size % node.fixed_batch == 0 && std::equal(from.begin(), from.begin() + *axis, shape.begin())) {
    shape[*axis] = Dim(size / node.fixed_batch, true);
  }
  return shape;
}

Results import_expand(const ImportNode& node) {
  const Shape target = node.sizes(1).rank() == node.input(0).rank() ? target_shape(node) : node.sizes(1);
  const std::optional<Shape> shape = broadcast(node.input(0).shape(), target);
  if (!shape) fail(node.input(0).shape(), " cannot be expanded to ", target);
  return expanded(node.input(0), *shape);
}

Results import_reshape(const ImportNode& node) {
  const Value x = node.input(0);
  Shape shape = target_shape(node);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == Dim(0) && !node.attributes.flag("allowzero")) shape[axis] = x.shape()[x.shape().axis(axis)];
  }
  return reshaped(x, shape);
}

Results import_flatten(const ImportNode& node) {
  const Shape shape = node.input(0).shape();
  const int64_t given = node.integer("axis", 1);
  const int64_t axis = given == shape.rank() ? given : shape.axis(given);
  return reshaped(node.input(0), {joined_size(shape, 0, axis), joined_size(shape, axis, shape.rank())});
}

Results import_squeeze(const ImportNode& node) {
  const Shape shape = node.input(0).shape();
  const Dims axes = distinct_axes(shape, node.list("axes", 1));
  Shape kept;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Dim size = shape[axis];
    const bool is_one_in_file = size == Dim(1) || (size == batch && node.fixed_batch == 1);
    if (axes.empty() ? !is_one_in_file : std::ranges::count(axes, axis) == 0) {
      kept.push_back(size);
    } else if (size != Dim(1)) {
      fail("axis ", axis, " of ", shape, " does not have size 1");
    }
  }
  return reshaped(node.input(0), kept);
}

Results import_unsqueeze(const ImportNode& node) {
  Shape shape = node.input(0).shape();
  Dims axes = node.list("axes", 1);
  if (axes.size() > kMaxAxes) fail("a shape may have ", kMaxAxes, " axes at the most");
  axes = distinct_axes(Shape(Dims(shape.size() + axes.size(), 1)), axes);
  std::ranges::sort(axes);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshaped(node.input(0), shape);
}

Results import_transpose(const ImportNode& node) {
  Dims reversed = sequence(node.input(0).rank());
  std::ranges::reverse(reversed);
  return permuted(node.input(0), node.get("perm", reversed));
}

Results import_shape(const ImportNode& node) {
  const Shape shape = node.input(0).shape();
  const auto position = [&](int64_t given) {
    return shape.begin() + std::clamp<int64_t>(given < 0 ? given + shape.rank() : given, 0, shape.rank());
  };
  const auto start = position(node.integer("start", 0));
  return {node.folder.size_list(node.graph, {start, std::max(start, position(node.integer("end", shape.rank())))}),
          ElementType::int64};
}

Results import_size(const ImportNode& node) {
  const Shape shape = node.input(0).shape();
  return {reshaped(node.folder.size_list(node.graph, {joined_size(shape, 0, shape.rank())}), {}), ElementType::int64};
}

Results import_range(const ImportNode& node) {
  const Value start = reshaped(node.input(0), {});
  const Value delta = reshaped(node.input(2), {});
  // The difference is taken in the inputs' own type, because its rounding decides the length.
  const Value distance = combine(Operation::subtract, node.input(1), start);
  const double count = std::ceil(node.folder.tensor(distance).item() / node.known_number(2));
  if (!(std::abs(count) < 0x1p48)) fail("the range has no end");
  if (count < 1) return Value();
  const Value positions = node.table<int64_t>(static_cast<int64_t>(count), [](int64_t i) { return i; });
  const Value offsets = combine(Operation::multiply, is_integer(start) ? positions : as_real(positions), delta);
  return combine(Operation::add, start, offsets);
}

Results import_cast(const ImportNode& node, ElementType type) { return {cast(node.input(0), node.type(), type), type}; }

/// Splits the axes of images into `parts`, puts those in `order`, and joins them into `result`.
Value regroup(const Value& images, const Shape& parts, const Dims& order, const Shape& result) {
  return reshaped(permuted(reshaped(images, parts), order), result);
}

Results import_blocks(const ImportNode& node, bool to_space) {
  const Value x = node.input(0);
  if (x.rank() != 4) fail("it needs images of 4 axes, not ", x.shape());
  const int64_t block = checked_extent(node.attributes.get<int64_t>("blocksize"), 1, "blocksize");
  const Dim rows = x.shape()[0];
  const int64_t channels = x.shape().fixed(1);
  const int64_t height = x.shape().fixed(2);
  const int64_t width = x.shape().fixed(3);
  if (!to_space) {
    return regroup(x, {rows, channels, height / block, block, width / block, block}, {0, 3, 5, 1, 2, 4},
                   {rows, Dim(channels) * block * block, height / block, width / block});
  }
  const Shape result{rows, channels / (block * block), Dim(height) * block, Dim(width) * block};
  return node.word("mode", "DCR") == "DCR"
             ? regroup(x, {rows, block, block, result[1], height, width}, {0, 3, 4, 1, 5, 2}, result)
             : regroup(x, {rows, result[1], block, block, height, width}, {0, 1, 4, 2, 5, 3}, result);
}

}  // namespace

ImportRules shape_rules() {
  using Node = const ImportNode&;
  return {
      // "round_mode" and "saturate" concern only 8-bit floats, which are refused.
      {"Cast",
       {{"to", "round_mode", "saturate"},
        [](Node node) { return import_cast(node, readable_type(node.attributes.get<int64_t>("to"))); }}},
      {"CastLike", {{"round_mode", "saturate"}, [](Node node) { return import_cast(node, node.type(1)); }, 1}},
      {"Constant", {{"value", "value_float", "value_floats", "value_int", "value_ints"}, import_constant}},
      {"ConstantOfShape", {{"value"}, import_constant_of_shape}},
      {"DepthToSpace", {{"blocksize", "mode=DCR|CRD"}, [](Node node) { return import_blocks(node, true); }}},
      {"Expand", {{}, import_expand}},
      {"Flatten", {{"axis"}, import_flatten}},
      {"Identity", {{}, [](Node node) { return node.input(0); }}},
      {"Range", {{}, import_range, 0}},
      {"Reshape", {{"allowzero"}, import_reshape}},
      {"Shape", {{"start", "end"}, import_shape}},
      {"Size", {{}, import_size}},
      {"SpaceToDepth", {{"blocksize"}, [](Node node) { return import_blocks(node, false); }}},
      {"Squeeze", {{"axes"}, import_squeeze}},
      {"Transpose", {{"perm"}, import_transpose}},
      {"Unsqueeze", {{"axes"}, import_unsqueeze}},
  };
}

}  // namespace plait::onnx_files

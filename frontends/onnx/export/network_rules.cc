// Products, convolutions, pools and the ops over classes.

#include <numeric>

#include "plait/frontends/onnx/export/exporter.h"

namespace plait::onnx_files {
namespace {

/// The two factors of a product, and then its bias if it has one.
std::vector<std::string> with_bias(std::vector<std::string> factors, const Value& node, Exporter& out) {
  if (node.input_count() == 3) factors.push_back(out.reshape(out.plain(node.input(2)), {node.shape().back()}));
  return factors;
}

Exported export_matmul(const Value& node, Exporter& out) {
  const auto operands = with_bias({out.plain(node.input(0)), out.plain(node.input(1))}, node, out);
  const int64_t transpose_a = node.attributes().flag("transpose_a") ? 1 : 0;
  const int64_t transpose_b = node.attributes().flag("transpose_b") ? 1 : 0;
  if (operands.size() == 2 && transpose_a + transpose_b == 0) return out.emit("MatMul", operands);
  return out.emit("Gemm", operands, {{"transA", transpose_a}, {"transB", transpose_b}});
}

Exported export_batched_matmul(const Value& node, Exporter& out) {
  std::string a = out.plain(node.input(0));
  if (node.attributes().flag("transpose_a")) {
    Dims order(node.input(0).rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.end()[-2], order.back());
    a = out.emit("Transpose", {a}, {{"perm", order}});
  }
  return out.emit("MatMul", {a, out.plain(node.input(1))});
}

/// The inputs of a convolution, with its filters' axes in the given order.
std::vector<std::string> conv_operands(const Value& node, const Dims& order, Exporter& out) {
  const Value filters = node.input(1);
  return with_bias({out.channels_first(node.input(0)), out.arranged(filters, filters.shape(), order)}, node, out);
}

Attributes conv_settings(const Value& node, const Dims& window) {
  const Attributes& own = node.attributes();
  if (own.contains("padding")) fail("a convolution's padding must be a pad node before it, or a slice after it");
  return {{"kernel_shape", window},
          {"strides", own.get<Dims>("stride")},
          {"dilations", own.get<Dims>("dilation")},
          {"group", own.get<int64_t>("groups")}};
}

Exported export_conv(const Value& node, Exporter& out) {
  const Dims filters = node.input(1).shape().at(1);
  return {out.emit("Conv", conv_operands(node, {3, 2, 0, 1}, out), conv_settings(node, {filters[0], filters[1]})),
          true};
}

Exported export_conv_transpose(const Value& node, Exporter& out) {
  const Dims filters = node.input(1).shape().at(1);
  const Attributes settings = conv_settings(node, {filters[1], filters[2]});
  const std::string images = out.emit("ConvTranspose", conv_operands(node, kChannelsFirst, out), settings);
  // The last rows and columns, which no window reaches, are zeros.
  Dims widths(8);
  for (const int axis : {1, 2}) {
    const int64_t reach = (filters[axis] - 1) * settings.get<Dims>("dilations")[axis - 1] + 1;
    const int64_t last_start = (node.input(0).shape().fixed(axis) - 1) * settings.get<Dims>("strides")[axis - 1];
    widths[5 + axis] = node.shape().fixed(axis) - last_start - reach;
  }
  return {widths == Dims(8) ? images : out.emit("Pad", {images, out.integers(widths)}), true};
}

ExportRule as_pool(const char* op) {
  return [op](const Value& node, Exporter& out) -> Exported {
    const Attributes settings{{"kernel_shape", node.attributes().get<Dims>("window")},
                              {"strides", node.attributes().get<Dims>("stride")}};
    return {out.emit(op, {out.channels_first(node.input(0))}, settings), true};
  };
}

ExportRule over_classes(const char* op) {
  return [op](const Value& node, Exporter& out) { return out.emit(op, {out.plain(node.input(0))}); };
}

/// Writes booleans with a new last axis of size `classes`, which are true at each label.
std::string matches_label(const Value& labels, int64_t classes, Exporter& out) {
  const std::string column = out.emit("Unsqueeze", {out.plain(labels), out.integers({-1})});
  return out.emit("Equal", {column, out.integers(sequence(classes))});
}

Exported export_one_hot(const Value& node, Exporter& out) {
  return out.cast(matches_label(node.input(0), node.shape().fixed(-1), out), Kind::real);
}

Exported export_label_surprise(const Value& node, Exporter& out) {
  const Value logits = node.input(0);
  const std::string surprises = out.emit("Neg", {out.emit("LogSoftmax", {out.plain(logits)})});
  const std::string picked =
      out.emit("Where", {matches_label(node.input(1), logits.shape().fixed(-1), out), surprises, out.number(0)});
  return out.emit("ReduceSum", {picked, out.integers({node.rank()})}, {{"keepdims", int64_t{0}}});
}

}  // namespace

ExportRules network_exports() {
  return {
      {"batched_matmul", export_batched_matmul},
      {"conv2d", export_conv},
      {"conv2d_transpose", export_conv_transpose},
      {"label_surprise", export_label_surprise},
      {"log_softmax", over_classes("LogSoftmax")},
      {"matmul", export_matmul},
      {"max_pool", as_pool("MaxPool")},
      {"mean_pool", as_pool("AveragePool")},
      {"one_hot", export_one_hot},
      {"softmax", over_classes("Softmax")},
  };
}

}  // namespace plait::onnx_files

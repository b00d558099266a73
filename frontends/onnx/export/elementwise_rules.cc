// Arithmetic, comparisons and activations, which work in whichever layout their operands have.

#include <algorithm>

#include "plait/frontends/onnx/export/exporter.h"

namespace plait::onnx_files {
namespace {

using Names = std::vector<std::string>;

ExportRule by_formula(std::function<std::string(const Names& operands, Exporter& out)> formula) {
  return [formula = std::move(formula)](const Value& node, Exporter& out) -> Exported {
    const std::vector<Value> inputs = node.inputs();
    const bool channels_first =
        node.rank() == 4 && std::ranges::any_of(inputs, [&](const Value& x) { return out.is_channels_first(x); });
    Names operands;
    for (const Value& x : inputs) operands.push_back(channels_first ? out.channels_first(x) : out.plain(x));
    return {formula(operands, out), channels_first};
  };
}

ExportRule as_op(const char* op) {
  return by_formula([op](const Names& x, Exporter& out) { return out.emit(op, x); });
}

ExportRule as_comparison(const char* op) {
  return by_formula([op](const Names& x, Exporter& out) { return out.cast(out.emit(op, x), DType::float32); });
}

std::string write_square(const Names& x, Exporter& out) { return out.emit("Mul", {x[0], x[0]}); }
std::string write_where(const Names& x, Exporter& out) { return out.emit("Where", {out.to_boolean(x[0]), x[1], x[2]}); }

// A backward op multiplies its first input by an activation's slope, given the activation's output.

std::string write_sigmoid_backward(const Names& x, Exporter& out) {
  return out.emit("Mul", {x[0], out.emit("Sub", {x[1], out.emit("Mul", {x[1], x[1]})})});
}

std::string write_tanh_backward(const Names& x, Exporter& out) {
  return out.emit("Mul", {x[0], out.emit("Sub", {out.number(1), out.emit("Mul", {x[1], x[1]})})});
}

std::string write_relu_backward(const Names& x, Exporter& out) {
  const std::string zero = out.number(0);
  return out.emit("Where", {out.emit("LessOrEqual", {x[1], zero}), zero, x[0]});
}

}  // namespace

ExportRules elementwise_exports() {
  return {
      {"abs", as_op("Abs")},
      {"add", as_op("Add")},
      {"divide", as_op("Div")},
      {"equal", as_comparison("Equal")},
      {"erf", as_op("Erf")},
      {"exp", as_op("Exp")},
      {"less", as_comparison("Less")},
      {"less_equal", as_comparison("LessOrEqual")},
      {"log", as_op("Log")},
      {"maximum", as_op("Max")},
      {"minimum", as_op("Min")},
      {"multiply", as_op("Mul")},
      {"negate", as_op("Neg")},
      {"pow", as_op("Pow")},
      {"relu", as_op("Relu")},
      {"relu_backward", by_formula(write_relu_backward)},
      {"sigmoid", as_op("Sigmoid")},
      {"sigmoid_backward", by_formula(write_sigmoid_backward)},
      {"sign", as_op("Sign")},
      {"softplus", as_op("Softplus")},
      {"sqrt", as_op("Sqrt")},
      {"square", by_formula(write_square)},
      {"subtract", as_op("Sub")},
      {"tanh", as_op("Tanh")},
      {"tanh_backward", by_formula(write_tanh_backward)},
      {"where", by_formula(write_where)},
  };
}

}  // namespace plait::onnx_files

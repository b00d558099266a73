// Arithmetic, comparisons and activations, which work in whichever layout their operands have.

#include <algorithm>
#include <numbers>

#include "plait/frontends/onnx/export/exporter.h"
#include "plait/ops/elementwise/integer.h"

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

ExportRule as_comparison(const char* op, Kind kind = Kind::real) {
  return by_formula([=](const Names& x, Exporter& out) { return out.cast(out.emit(op, x), kind); });
}

std::string write_square(const Names& x, Exporter& out) { return out.emit("Mul", {x[0], x[0]}); }
std::string write_where(const Names& x, Exporter& out) {
  return out.emit("Where", {out.cast(x[0], ElementType::boolean), x[1], x[2]});
}

/// ONNX has no log1p. The quotient undoes the error of rounding 1 + x.
std::string write_log1p(const Names& x, Exporter& out) {
  const std::string one = out.number(1);
  const std::string sum = out.emit("Add", {x[0], one});
  const std::string added = out.emit("Sub", {sum, one});
  const std::string quotient = out.emit("Div", {x[0], added});
  const std::string correction = out.emit("Where", {out.emit("Equal", {added, x[0]}), one, quotient});
  const std::string corrected = out.emit("Mul", {out.emit("Log", {sum}), correction});
  return out.emit("Where", {out.emit("Equal", {sum, one}), x[0], corrected});
}

std::string write_fmod(const Names& x, Exporter& out) { return out.emit("Mod", x, {{"fmod", int64_t{1}}}); }

/// ONNX's Cast is undefined for NaN and for huge numbers, which `to_integer` turns into 0 and limits.
std::string write_to_integer(const Names& x, Exporter& out) {
  const std::string limited = out.emit("Min", {out.emit("Max", {x[0], out.number(-0x1p62)}), out.number(0x1p62)});
  return out.cast(out.emit("Where", {out.emit("Equal", {x[0], x[0]}), limited, out.number(0)}), Kind::integer);
}

ExportRule as_cast(Kind kind) {
  return by_formula([kind](const Names& x, Exporter& out) { return out.cast(x[0], kind); });
}

/// Picks the first operand where the comparison holds. ONNX Runtime's Min and Max misorder some int64 from 2³¹ on.
ExportRule as_choice(const char* comparison) {
  return by_formula([=](const Names& x, Exporter& out) {
    return out.emit("Where", {out.emit(comparison, x), x[0], x[1]});
  });
}

Exported export_integer_binary(const Value& node, Exporter& out) {
  using enum IntegerFunction;
  static const std::map<IntegerFunction, ExportRule> rules{
      {add, as_op("Add")},
      {subtract, as_op("Sub")},
      {multiply, as_op("Mul")},
      {divide, as_op("Div")},
      {modulo, as_op("Mod")},
      {power, as_op("Pow")},
      {minimum, as_choice("Less")},
      {maximum, as_choice("Greater")},
      {equal, as_comparison("Equal", Kind::integer)},
      {less, as_comparison("Less", Kind::integer)},
      {less_equal, as_comparison("LessOrEqual", Kind::integer)},
  };
  return rules.at(static_cast<IntegerFunction>(node.attributes().get<int64_t>("function")))(node, out);
}

// A backward op multiplies its first input by an activation's slope, given the activation's output.

std::string write_sigmoid_backward(const Names& x, Exporter& out) {
  return out.emit("Mul", {x[0], out.emit("Sub", {x[1], out.emit("Mul", {x[1], x[1]})})});
}

std::string write_tanh_backward(const Names& x, Exporter& out) {
  return out.emit("Mul", {x[0], out.emit("Sub", {out.number(1), out.emit("Mul", {x[1], x[1]})})});
}

std::string write_tanh_curvature(const Names& x, Exporter& out) {
  return out.emit("Mul", {out.emit("Mul", {x[0], x[1]}), out.emit("Mul", {x[2], out.number(-2)})});
}

std::string write_relu_backward(const Names& x, Exporter& out) {
  const std::string zero = out.number(0);
  return out.emit("Where", {out.emit("LessOrEqual", {x[1], zero}), zero, x[0]});
}

/// The standard normal distribution function. ONNX has Gelu itself only from opset 20 on.
std::string write_normal_distribution(const std::string& x, Exporter& out) {
  const std::string erf = out.emit("Erf", {out.emit("Mul", {x, out.number(1 / std::numbers::sqrt2)})});
  return out.emit("Mul", {out.emit("Add", {erf, out.number(1)}), out.number(0.5)});
}

std::string write_gelu(const Names& x, Exporter& out) {
  return out.emit("Mul", {x[0], write_normal_distribution(x[0], out)});
}

std::string write_gelu_backward(const Names& x, Exporter& out) {
  const std::string bell = out.emit("Exp", {out.emit("Mul", {out.emit("Mul", {x[1], x[1]}), out.number(-0.5)})});
  const std::string density = out.emit("Mul", {bell, out.number(std::numbers::inv_sqrtpi / std::numbers::sqrt2)});
  const std::string distribution = write_normal_distribution(x[1], out);
  return out.emit("Mul", {x[0], out.emit("Add", {distribution, out.emit("Mul", {density, x[1]})})});
}

}  // namespace

ExportRules elementwise_exports() {
  return {
      {"abs", as_op("Abs")},
      {"add", as_op("Add")},
      {"checked_integer", as_cast(Kind::integer)},
      {"cos", as_op("Cos")},
      {"divide", as_op("Div")},
      {"equal", as_comparison("Equal")},
      {"erf", as_op("Erf")},
      {"exp", as_op("Exp")},
      {"fmod", by_formula(write_fmod)},
      {"gelu", by_formula(write_gelu)},
      {"gelu_backward", by_formula(write_gelu_backward)},
      {"integer_binary", export_integer_binary},
      {"less", as_comparison("Less")},
      {"less_equal", as_comparison("LessOrEqual")},
      {"log", as_op("Log")},
      {"log1p", by_formula(write_log1p)},
      {"maximum", as_op("Max")},
      {"minimum", as_op("Min")},
      {"multiply", as_op("Mul")},
      {"negate", as_op("Neg")},
      {"pow", as_op("Pow")},
      {"random_normal", as_op("RandomNormalLike")},
      {"random_uniform", as_op("RandomUniformLike")},
      {"relu", as_op("Relu")},
      {"relu_backward", by_formula(write_relu_backward)},
      {"sigmoid", as_op("Sigmoid")},
      {"sigmoid_backward", by_formula(write_sigmoid_backward)},
      {"sign", as_op("Sign")},
      {"sin", as_op("Sin")},
      {"softplus", as_op("Softplus")},
      {"sqrt", as_op("Sqrt")},
      {"square", by_formula(write_square)},
      {"subtract", as_op("Sub")},
      {"tanh", as_op("Tanh")},
      {"tanh_backward", by_formula(write_tanh_backward)},
      {"tanh_curvature", by_formula(write_tanh_curvature)},
      {"to_integer", by_formula(write_to_integer)},
      {"to_real", as_cast(Kind::real)},
      {"where", by_formula(write_where)},
  };
}

}  // namespace plait::onnx_files

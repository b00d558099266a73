// Arithmetic, comparisons and activations.

#include <numbers>

#include "plait/frontends/onnx/import/node.h"

namespace plait::onnx_files {
namespace {

using UnaryFormula = std::function<Value(const Value& x, const ImportNode& node)>;
using BinaryFormula = Value (*)(const Operand& a, const Operand& b);

/// What the result of a binary op holds.
enum class Gives { first_type, truth };

ImportRule unary(const UnaryFormula& formula, std::vector<std::string> attributes = {}) {
  return {std::move(attributes), [formula](const ImportNode& node) {
            const Value y = elementwise({node.real(0)}, [&](const Values& x) { return formula(x[0], node); });
            return node.typed_like(0, y);
          }};
}

ImportRule unary(Value (*function)(const Arg&)) {
  return unary([function](const Value& x, const ImportNode&) { return function(x); });
}

Value combine(BinaryFormula formula, const Value& a, const Value& b) {
  return elementwise({a, b}, [&](const Values& x) { return formula(x[0], x[1]); });
}

ImportRule binary(BinaryFormula formula, int first_setting = kMaxNodes, Gives gives = Gives::first_type) {
  const auto convert = [=](const ImportNode& node) {
    const Value y = combine(formula, node.real(0), node.real(1));
    return gives == Gives::truth ? y : node.typed_like(0, y);
  };
  return {{}, convert, first_setting};
}

ImportRule comparison(BinaryFormula formula) { return binary(formula, 0, Gives::truth); }

Value combine_all(BinaryFormula formula, const ImportNode& node) {
  Value result = node.real(0);
  for (size_t i = 1; i < node.inputs.size(); ++i) result = combine(formula, result, node.real(i));
  return result;
}

ImportRule variadic(BinaryFormula formula) {
  return {{}, [formula](const ImportNode& node) { return node.typed_like(0, combine_all(formula, node)); }};
}

/// Reals from 2⁵² on are whole already, as are the infinities.
Value truncated(const Value& x) { return where(abs(x) < 0x1p52, to_real(to_integer(x)), stop_gradient(x)); }

Value rounded_down(const Value& x) {
  const Value whole = truncated(x);
  return whole - (whole > x);
}

/// The minimum keeps the branch that is not taken finite, and so its gradient.
Value exponential_linear(const Value& x, double alpha, double scale = 1) {
  const Value negative = minimum(x, 0);
  return where(x > 0, x, alpha * (exp(scale == 1 ? negative : negative / scale) - 1));
}

Value leaky(const Operand& x, const Operand& slope) { return where(x > 0, x, slope * x); }

Value gelu(const Value& x, const ImportNode& node) {
  if (node.word("approximate", "none") == "none") return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2)));
  return 0.5 * x * (1 + tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * square(x))));
}

Value selu(const Value& x, const ImportNode& node) {
  return node.number("gamma", 1.0507009873554805) * exponential_linear(x, node.number("alpha", 1.6732632423543772));
}

Results import_clip(const ImportNode& node) {
  Value x = node.real(0);
  for (const auto& [name, index, limit] : {std::tuple("min", 1, &maximum), std::tuple("max", 2, &minimum)}) {
    if (node.has(index)) x = combine(limit, x, node.real(index));
    if (node.attributes.contains(name)) x = combine(limit, x, node.graph.constant(node.number(name, 0)));
  }
  return node.typed_like(0, x);
}

Results import_where(const ImportNode& node) {
  const auto choose = [](const Values& x) { return where(x[0], x[1], x[2]); };
  return node.typed_like(1, elementwise({node.real(0), node.real(1), node.real(2)}, choose));
}

Results import_mod(const ImportNode& node) {
  const auto whole = node.attributes.flag("fmod") ? truncated : rounded_down;
  const auto remainder = [&](const Values& x) { return x[0] - x[1] * whole(x[0] / x[1]); };
  return node.typed_like(0, elementwise({node.real(0), node.real(1)}, remainder));
}

/// From opset 12 on the node says whether it acts. Before, it acts whenever the model is trained.
Results import_dropout(const ImportNode& node) {
  const Value x = node.real(0);
  const bool acts = node.opset < 12 || (node.has(2) && node.known_number(2) != 0);
  if (!acts) return {x, broadcast_to(node.graph.constant(1), x.shape())};
  const double ratio = node.has(1) ? node.known_number(1) : node.number("ratio", 0.5);
  return elementwise({x}, [&](const Values& operands) { return dropout(operands[0], ratio); });
}

ImportRules activation_rules() {
  using Node = const ImportNode&;
  using X = const Value&;
  const auto celu = [](X x, Node node) {
    return exponential_linear(x, node.number("alpha", 1), node.number("alpha", 1));
  };
  const auto hard_sigmoid = [](X x, Node node) {
    return clip(node.number("alpha", 0.2) * x + node.number("beta", 0.5), 0, 1);
  };
  return {
      {"Celu", unary(celu, {"alpha"})},
      {"Dropout", {{"ratio", "seed"}, import_dropout, 1}},
      {"Elu", unary([](X x, Node node) { return exponential_linear(x, node.number("alpha", 1)); }, {"alpha"})},
      {"Gelu", unary(gelu, {"approximate=none|tanh"})},
      {"HardSigmoid", unary(hard_sigmoid, {"alpha", "beta"})},
      {"HardSwish", unary([](X x, Node) { return x * clip(x / 6 + 0.5, 0, 1); })},
      {"LeakyRelu", unary([](X x, Node node) { return leaky(x, node.number("alpha", 0.01)); }, {"alpha"})},
      {"Mish", unary([](X x, Node) { return x * tanh(softplus(x)); })},
      {"PRelu", binary(leaky)},
      {"Relu", unary(relu)},
      {"Selu", unary(selu, {"alpha", "gamma"})},
      {"Sigmoid", unary(sigmoid)},
      {"Softplus", unary(softplus)},
      {"Softsign", unary([](X x, Node) { return x / (1 + abs(x)); })},
      {"Tanh", unary(tanh)},
      {"ThresholdedRelu", unary([](X x, Node node) { return where(x > node.number("alpha", 1), x, 0); }, {"alpha"})},
  };
}

}  // namespace

ImportRules elementwise_rules() {
  using Node = const ImportNode&;
  using X = const Value&;
  const auto mean_of_all = [](Node node) { return combine_all(operator+, node) / std::ssize(node.inputs); };
  ImportRules rules{
      {"Abs", unary(abs)},
      {"Add", binary(operator+)},
      {"And", comparison(minimum)},
      {"Ceil", unary([](X x, Node) { return -rounded_down(-x); })},
      {"Clip", {{"min", "max"}, import_clip, 1}},
      {"Div", binary(operator/, 1)},
      {"Equal", comparison(equal)},
      {"Erf", unary(erf)},
      {"Exp", unary(exp)},
      {"Floor", unary([](X x, Node) { return rounded_down(x); })},
      {"Greater", comparison(operator>)},
      {"GreaterOrEqual", comparison(operator>=)},
      {"IsNaN", unary([](X x, Node) { return not_equal(x, x); })},
      {"Less", comparison(operator<)},
      {"LessOrEqual", comparison(operator<=)},
      {"Log", unary(log)},
      {"Max", variadic(maximum)},
      {"Mean", {{}, mean_of_all}},
      {"Min", variadic(minimum)},
      {"Mod", {{"fmod"}, import_mod, 1}},
      {"Mul", binary(operator*)},
      {"Neg", unary(operator-)},
      {"Not", unary([](X x, Node) { return equal(x, 0); })},
      {"Or", comparison(maximum)},
      {"Pow", binary(pow, 1)},
      {"Reciprocal", unary([](X x, Node) { return 1 / x; })},
      {"Sign", unary(sign)},
      {"Sqrt", unary(sqrt)},
      {"Sub", binary(operator-, 1)},
      {"Sum", variadic(operator+)},
      {"Where", {{}, import_where, 0}},
      {"Xor", comparison(not_equal)},
  };
  rules.merge(activation_rules());
  return rules;
}

}  // namespace plait::onnx_files

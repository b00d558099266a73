// Arithmetic, comparisons and activations.

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/node.h"
#include "plait/ops/elementwise/fmod.h"

namespace plait::onnx_files {
namespace {

using UnaryFormula = std::function<Value(const Value& x, const ImportNode& node)>;

/// A rule for an operator that takes only reals.
ImportRule unary(const UnaryFormula& formula, std::vector<std::string> attributes = {}) {
  return {std::move(attributes), [formula](const ImportNode& node) {
            return elementwise({node.real(0)}, [&](const Values& x) { return formula(x[0], node); });
          }};
}

ImportRule unary(Value (*function)(const Arg&)) {
  return unary([function](const Value& x, const ImportNode&) { return function(x); });
}

/// Extends a rule for reals with a formula for integers.
ImportRule or_for_integers(ImportRule rule, const UnaryFormula& formula) {
  rule.convert = [for_reals = rule.convert, formula](const ImportNode& node) -> Results {
    return is_integer(node.input(0)) ? formula(node.input(0), node) : for_reals(node);
  };
  return rule;
}

/// Applies an operation to all of a node's inputs, from left to right.
Value combine_inputs(Operation operation, const ImportNode& node) {
  Value result = node.input(0);
  for (size_t i = 1; i < node.inputs.size(); ++i) result = combine(operation, result, node.input(i));
  return result;
}

ImportRule variadic(Operation operation) {
  return {{}, [operation](const ImportNode& node) { return combine_inputs(operation, node); }};
}

ImportRule arithmetic(Operation operation, int first_setting = kMaxNodes) {
  const auto convert = [operation](const ImportNode& node) {
    return wrapped(combine(operation, node.input(0), node.input(1)), node.type());
  };
  return {{}, convert, first_setting};
}

/// A rule that gives booleans. `left` is the input on the left of the operation, so that Greater can be a swapped Less.
ImportRule comparison(Operation operation, size_t left = 0) {
  const auto convert = [=](const ImportNode& node) -> Results {
    return {as_real(combine(operation, node.input(left), node.input(1 - left))), ElementType::boolean};
  };
  return {{}, convert, 0};
}

Results import_xor(const ImportNode& node) {
  return elementwise({node.real(0), node.real(1)}, [](const Values& x) { return not_equal(x[0], x[1]); });
}

Results import_is_nan(const ImportNode& node) {
  return {elementwise({node.real(0)}, [](const Values& x) { return not_equal(x[0], x[0]); }), ElementType::boolean};
}

/// Reals from 2⁵² on are whole already, as are the infinities.
Value truncated(const Value& x) { return where(abs(x) < 0x1p52, to_real(to_integer(x)), stop_gradient(x)); }

Value rounded_down(const Value& x) {
  const Value whole = truncated(x);
  return whole - (whole > x);
}

/// The minimum keeps the branch that is not taken finite, because an infinity there would make the gradient NaN.
Value exponential_linear(const Value& x, double alpha, double scale = 1) {
  const Value negative = minimum(x, 0);
  return where(x > 0, x, alpha * (exp(scale == 1 ? negative : negative / scale) - 1));
}

Value leaky(const Operand& x, const Operand& slope) { return where(x > 0, x, slope * x); }

Value gelu_of(const Value& x, const ImportNode& node) {
  return gelu(x, node.word("approximate", "none") == "none" ? Gelu::exact : Gelu::tanh);
}

Value selu(const Value& x, const ImportNode& node) {
  return node.number("gamma", 1.0507009873554805) * exponential_linear(x, node.number("alpha", 1.6732632423543772));
}

Results import_prelu(const ImportNode& node) {
  const Value x = node.input(0);
  if (!is_integer(x)) return elementwise({x, node.real(1)}, [](const Values& v) { return leaky(v[0], v[1]); });
  const Value negative = combine(Operation::multiply, combine(Operation::minimum, x, 0), node.input(1));
  return wrapped(combine(Operation::add, combine(Operation::maximum, x, 0), negative), node.type());
}

Results import_clip(const ImportNode& node) {
  const auto limit = [&](const Value& x, Operation operation, const char* name, size_t index, double otherwise) {
    if (node.has(index)) return combine(operation, x, node.input(index));
    return is_integer(x) ? x : combine(operation, x, node.graph.constant(node.number(name, otherwise)));
  };
  // A missing limit is the largest finite number, so infinities are always clipped.
  const Value raised = limit(node.input(0), Operation::maximum, "min", 1, -node.largest_real());
  return limit(raised, Operation::minimum, "max", 2, node.largest_real());
}

Results import_where(const ImportNode& node) {
  const Value a = node.input(1);
  const Value b = node.input(2);
  if (!is_integer(a)) {
    return {elementwise({node.real(0), a, b}, [](const Values& x) { return where(x[0], x[1], x[2]); }), node.type(1)};
  }
  // This is b + condition * (a - b), which is exact even if the difference wraps around.
  const Value condition = cast(node.real(0), ElementType::boolean, ElementType::int64);
  const Value change = combine(Operation::multiply, condition, combine(Operation::subtract, a, b));
  return {combine(Operation::add, b, change), node.type(1)};
}

Results import_mod(const ImportNode& node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  if (!node.attributes.flag("fmod")) return combine(Operation::modulo, a, b);
  if (!is_integer(a)) return elementwise({a, b}, [](const Values& x) { return fmod(x[0], x[1]); });
  return combine(Operation::subtract, a, combine(Operation::multiply, combine(Operation::divide, a, b), b));
}

Results import_pow(const ImportNode& node) {
  const Value base = node.input(0);
  if (!is_integer(base)) return combine(Operation::power, base, as_real(node.input(1)));
  // ONNX defines no result for a power that its type cannot hold, and a root would be rounded before it is truncated.
  // So both fail the run.
  const Value power = combine(Operation::power, base, checked_integer(node.input(1), INT64_MIN, INT64_MAX));
  return checked_integer(power, traits_of(node.type()).min, traits_of(node.type()).max);
}

/// From opset 12 on, an input says whether the node drops elements. An older node does so whenever it is trained.
Results import_dropout(const ImportNode& node) {
  const Value x = node.real(0);
  const bool acts = node.opset < 12 || (node.has(2) && node.known_number(2) != 0);
  if (!acts) return Results({x, broadcast_to(node.graph.constant(1), x.shape())}, {node.type(), ElementType::boolean});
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
      {"Gelu", unary(gelu_of, {"approximate=none|tanh"})},
      {"HardSigmoid", unary(hard_sigmoid, {"alpha", "beta"})},
      {"HardSwish", unary([](X x, Node) { return x * clip(x / 6 + 0.5, 0, 1); })},
      {"LeakyRelu", unary([](X x, Node node) { return leaky(x, node.number("alpha", 0.01)); }, {"alpha"})},
      {"Mish", unary([](X x, Node) { return x * tanh(softplus(x)); })},
      {"PRelu", {{}, import_prelu}},
      {"Relu", or_for_integers(unary(relu), [](X x, Node) { return combine(Operation::maximum, x, 0); })},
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
  const auto mean_of_all = [](Node node) { return combine_inputs(Operation::add, node) / std::ssize(node.inputs); };
  const auto integer_sign = [](X x, Node) {
    return combine(Operation::minimum, combine(Operation::maximum, x, -1), 1);
  };
  ImportRules rules{
      {"Abs", {{}, [](Node node) { return wrapped(absolute_value(node.input(0)), node.type()); }}},
      {"Add", arithmetic(Operation::add)},
      {"And", comparison(Operation::minimum)},
      {"Ceil", unary([](X x, Node) { return -rounded_down(-x); })},
      {"Clip", {{"min", "max"}, import_clip, 1}},
      {"Cos", unary(cos)},
      {"Div", arithmetic(Operation::divide, 1)},
      {"Equal", comparison(Operation::equal)},
      {"Erf", unary(erf)},
      {"Exp", unary(exp)},
      {"Floor", unary([](X x, Node) { return rounded_down(x); })},
      {"Greater", comparison(Operation::less, 1)},
      {"GreaterOrEqual", comparison(Operation::less_equal, 1)},
      {"IsNaN", {{}, import_is_nan}},
      {"Less", comparison(Operation::less)},
      {"LessOrEqual", comparison(Operation::less_equal)},
      {"Log", unary(log)},
      {"Max", variadic(Operation::maximum)},
      {"Mean", {{}, mean_of_all}},
      {"Min", variadic(Operation::minimum)},
      {"Mod", {{"fmod"}, import_mod, 1}},
      {"Mul", arithmetic(Operation::multiply)},
      {"Neg", {{}, [](Node node) { return wrapped(negated(node.input(0)), node.type()); }}},
      {"Not", unary([](X x, Node) { return equal(x, 0); })},
      {"Or", comparison(Operation::maximum)},
      {"Pow", {{}, import_pow, 1}},
      {"Reciprocal", unary([](X x, Node) { return 1 / x; })},
      {"Sign", or_for_integers(unary(sign), integer_sign)},
      {"Sin", unary(sin)},
      {"Sqrt", unary(sqrt)},
      {"Sub", arithmetic(Operation::subtract, 1)},
      {"Sum", variadic(Operation::add)},
      {"Where", {{}, import_where, 0}},
      {"Xor", {{}, import_xor, 0}},
  };
  rules.merge(activation_rules());
  return rules;
}

}  // namespace plait::onnx_files

#include <cmath>
#include <numbers>

#include "tests/ops/elementwise/formulas.h"

namespace plait {
namespace {

double unless_nan(const double* x, double result) { return std::isnan(x[0]) || std::isnan(x[1]) ? NAN : result; }
double truth(bool holds) { return holds ? 1 : 0; }

Row formula_row(const Formula& formula, const std::string& variant, std::vector<Shape> shapes) {
  shapes.resize(formula.arity, shapes.front());
  std::vector<Sample> operands;
  operands.reserve(shapes.size());
  for (const Shape& shape : shapes) operands.push_back(reals(shape, formula.low));
  if (formula.op == "where") operands[0] = integers(shapes[0], 0, 2);
  return {formula.op, variant, operands, formula.build,
          [=](const Arrays& x) { return map_elements(x, formula.expect); }};
}

/// These are not among the formulas, which must keep their relative accuracy even where they nearly vanish.
void add_gated_rows(Table& table) {
  using X = const Values&;
  using E = const double*;
  const auto by_tanh = [](E x) {
    return x[0] / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x[0] + 0.044715 * std::pow(x[0], 3))));
  };
  const Formula silu_formula{"silu", 1, [](X x) { return silu(x[0]); },
                             [](E x) { return x[0] / (1 + std::exp(-x[0])); }, -6};
  const Formula exact{"gelu", 1, [](X x) { return gelu(x[0]); },
                      [](E x) { return x[0] / 2 * std::erfc(-x[0] / std::numbers::sqrt2); }, -6};
  const Formula approximate{"gelu_by_tanh", 1, [](X x) { return gelu(x[0], Gelu::tanh); }, by_tanh, -6};
  const auto by_slope = [](E x) {
    const double density = std::exp(-x[0] * x[0] / 2) / std::sqrt(2 * std::numbers::pi);
    return x[1] * (std::erfc(-x[0] / std::numbers::sqrt2) / 2 + x[0] * density);
  };
  const Formula backward{"gelu_backward", 2, [](X x) { return pull_back(gelu(x[0]), x[1], x[0]); }, by_slope, -6};
  table.push_back(formula_row(backward, "", {{batch, 37}}));
  table.insert(table.end(), {formula_row(silu_formula, "", {{batch, 37}}), formula_row(exact, "exact", {{batch, 37}}),
                             formula_row(approximate, "", {{batch, 37}})});
}

}  // namespace

const std::vector<Formula>& formulas() {
  using X = const Values&;
  using E = const double*;
  static const std::vector<Formula> all = {
      {"add", 2, [](X x) { return x[0] + x[1]; }, [](E x) { return x[0] + x[1]; }},
      {"subtract", 2, [](X x) { return x[0] - x[1]; }, [](E x) { return x[0] - x[1]; }},
      {"multiply", 2, [](X x) { return x[0] * x[1]; }, [](E x) { return x[0] * x[1]; }},
      {"divide", 2, [](X x) { return x[0] / x[1]; }, [](E x) { return x[0] / x[1]; }, 0.5},
      {"negate", 1, [](X x) { return -x[0]; }, [](E x) { return -x[0]; }},
      {"square", 1, [](X x) { return square(x[0]); }, [](E x) { return x[0] * x[0]; }},
      {"sqrt", 1, [](X x) { return sqrt(x[0]); }, [](E x) { return std::sqrt(x[0]); }, 0.2},
      {"abs", 1, [](X x) { return abs(x[0]); }, [](E x) { return std::abs(x[0]); }},
      {"sign", 1, [](X x) { return sign(x[0]); }, [](E x) { return x[0] > 0 ? 1 : (x[0] < 0 ? -1 : x[0]); }},
      {"minimum", 2, [](X x) { return minimum(x[0], x[1]); }, [](E x) { return unless_nan(x, std::min(x[0], x[1])); }},
      {"maximum", 2, [](X x) { return maximum(x[0], x[1]); }, [](E x) { return unless_nan(x, std::max(x[0], x[1])); }},
      {"clip", 1, [](X x) { return clip(x[0], -1, 0.5); }, [](E x) { return std::clamp(x[0], -1.0, 0.5); }},
      {"less", 2, [](X x) { return x[0] < x[1]; }, [](E x) { return truth(x[0] < x[1]); }},
      {"less_equal", 2, [](X x) { return x[0] <= x[1]; }, [](E x) { return truth(x[0] <= x[1]); }},
      {"greater", 2, [](X x) { return x[0] > x[1]; }, [](E x) { return truth(x[0] > x[1]); }},
      {"greater_equal", 2, [](X x) { return x[0] >= x[1]; }, [](E x) { return truth(x[0] >= x[1]); }},
      {"equal", 2, [](X x) { return equal(x[0], x[1]); }, [](E x) { return truth(x[0] == x[1]); }},
      {"not_equal", 2, [](X x) { return not_equal(x[0], x[1]); }, [](E x) { return truth(x[0] != x[1]); }},
      {"where", 3, [](X x) { return where(to_real(x[0]), x[1], x[2]); }, [](E x) { return x[0] != 0 ? x[1] : x[2]; }},
      {"exp", 1, [](X x) { return exp(x[0]); }, [](E x) { return std::exp(x[0]); }},
      {"log", 1, [](X x) { return log(x[0]); }, [](E x) { return std::log(x[0]); }, 0.2},
      {"log1p", 1, [](X x) { return log1p(x[0]); }, [](E x) { return std::log1p(x[0]); }, -0.8},
      {"sin", 1, [](X x) { return sin(x[0]); }, [](E x) { return std::sin(x[0]); }},
      {"cos", 1, [](X x) { return cos(x[0]); }, [](E x) { return std::cos(x[0]); }},
      {"leaky_relu", 1, [](X x) { return leaky_relu(x[0]); }, [](E x) { return x[0] < 0 ? x[0] / 100 : x[0]; }},
      {"pow", 2, [](X x) { return pow(x[0], x[1]); }, [](E x) { return std::pow(x[0], x[1]); }, 0.2},
      {"erf", 1, [](X x) { return erf(x[0]); }, [](E x) { return std::erf(x[0]); }},
      {"sigmoid", 1, [](X x) { return sigmoid(x[0]); }, [](E x) { return 1 / (1 + std::exp(-x[0])); }},
      {"tanh", 1, [](X x) { return tanh(x[0]); }, [](E x) { return std::tanh(x[0]); }},
      {"relu", 1, [](X x) { return relu(x[0]); }, [](E x) { return x[0] < 0 ? 0 : x[0]; }},
      {"sigmoid_backward", 2, [](X x) { return apply(*find_op("sigmoid_backward"), x[0], {x[1]}); },
       [](E x) { return x[0] * (x[1] - x[1] * x[1]); }},
      {"tanh_backward", 2, [](X x) { return apply(*find_op("tanh_backward"), x[0], {x[1]}); },
       [](E x) { return x[0] * (1 - x[1] * x[1]); }},
      {"tanh_curvature", 3,
       [](X x) {
         return apply(*find_op("tanh_curvature"), x[0], {x[1], x[2]});
       },
       [](E x) { return -2 * x[0] * x[1] * x[2]; }},
      {"relu_backward", 2, [](X x) { return apply(*find_op("relu_backward"), x[0], {x[1]}); },
       [](E x) { return x[1] <= 0 ? 0 : x[0]; }},
      {"softplus", 1, [](X x) { return softplus(x[0]); },
       [](E x) { return x[0] > 50 ? x[0] : std::log1p(std::exp(x[0])); }},
  };
  return all;
}

void add_elementwise_rows(Table& table) {
  add_gated_rows(table);
  for (const Formula& formula : formulas()) {
    table.push_back(formula_row(formula, "odd_width", {{batch, 37}}));
    if (formula.arity > 1) table.push_back(formula_row(formula, "broadcast", {{batch, 3, 1}, {5}, {}}));
    if (formula.op != "multiply") continue;
    // All ops share the code that broadcasts.
    table.push_back(formula_row(formula, "by_row", {{batch, 37}, {37}}));
    table.push_back(formula_row(formula, "by_column", {{batch, 37}, {batch, 1}}));
    table.push_back(formula_row(formula, "by_scalar", {{}, {batch, 37}}));
    table.push_back(formula_row(formula, "by_channel", {{batch, 4, 5, 3}, {3}}));
    table.push_back(formula_row(formula, "by_middle_axis", {{batch, 4, 5}, {4, 1}}));
    table.push_back(formula_row(formula, "by_long_row", {{batch, 2500}, {2500}}));
    table.push_back(formula_row(formula, "weights", {{90, 101}, {90, 1}}));
  }
}

}  // namespace plait

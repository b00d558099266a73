// The rows for the ops that only imported models use: exact integer arithmetic, and the exact remainder of reals.

#include <cmath>

#include "plait/ops/elementwise/fmod.h"
#include "plait/ops/elementwise/integer.h"
#include "tests/ops/table.h"

namespace plait {

void add_integer_rows(Table& table) {
  const auto add_function = [&](const char* name, IntegerFunction function, double (*formula)(double, double)) {
    table.push_back(
        {"integer_binary",
         name,
         {integers({batch, 1, 3}, -9, 9), integers({2, 1}, 1, 6)},
         [=](const Values& x) { return integer_binary(function, x[0], x[1]); },
         [=](const Arrays& x) { return map_elements(x, [=](const double* e) { return formula(e[0], e[1]); }); }});
  };
  add_function("add", IntegerFunction::add, [](double a, double b) { return a + b; });
  add_function("subtract", IntegerFunction::subtract, [](double a, double b) { return a - b; });
  add_function("multiply", IntegerFunction::multiply, [](double a, double b) { return a * b; });
  add_function("divide", IntegerFunction::divide, [](double a, double b) { return std::trunc(a / b); });
  add_function("modulo", IntegerFunction::modulo, [](double a, double b) { return a - b * std::floor(a / b); });
  add_function("power", IntegerFunction::power, [](double a, double b) { return std::pow(a, b); });
  add_function("minimum", IntegerFunction::minimum, [](double a, double b) { return std::fmin(a, b); });
  add_function("maximum", IntegerFunction::maximum, [](double a, double b) { return std::fmax(a, b); });
  add_function("equal", IntegerFunction::equal, [](double a, double b) { return a == b ? 1.0 : 0.0; });
  add_function("less", IntegerFunction::less, [](double a, double b) { return a < b ? 1.0 : 0.0; });
  add_function("less_equal", IntegerFunction::less_equal, [](double a, double b) { return a <= b ? 1.0 : 0.0; });

  const auto truncated = [](const Arrays& x) {
    return map_elements(x, [](const double* e) { return std::trunc(*e); });
  };
  const auto checked = [](const Values& x) { return checked_integer(x[0], -9, 9, Fractions::truncated); };
  table.push_back({"checked_integer", "reals", {reals({batch, 3}, -9, 9)}, checked, truncated});
  table.push_back({"checked_integer", "integers", {integers({batch, 3}, -9, 9)}, checked, truncated});

  table.push_back({"fmod",
                   "",
                   {reals({batch, 3}, -9, 9), reals({3}, 1, 2)},
                   [](const Values& x) { return fmod(x[0], x[1]); },
                   [](const Arrays& x) {
                     return map_elements(x, [](const double* e) { return e[0] - e[1] * std::trunc(e[0] / e[1]); });
                   }});
}

}  // namespace plait

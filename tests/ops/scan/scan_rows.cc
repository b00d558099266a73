#include <cmath>

#include "tests/ops/table.h"

namespace plait {
namespace {

/// The stacked states of h = tanh(h·u + x·w) * gate, from the operands h, x, u, w and gate.
Array recurrence(const Arrays& operands, bool reverse) {
  const Array& x = operands[1];
  const int64_t length = x.dims[1];
  const int64_t width = operands[0].dims[1];
  Array stack({x.dims[0], length, width});
  Array h = operands[0];
  for (int64_t count = 0; count < length; ++count) {
    const int64_t t = reverse ? length - 1 - count : count;
    h = tabulate(h.dims, [&](const Dims& at) {
      double z = 0;
      for (int64_t k = 0; k < width; ++k) z += h[{at[0], k}] * operands[2][{k, at[1]}];
      for (int64_t k = 0; k < x.dims[2]; ++k) z += x[{at[0], t, k}] * operands[3][{k, at[1]}];
      return stack[{at[0], t, at[1]}] = std::tanh(z) * operands[4][at];
    });
  }
  return stack;
}

Row recurrence_row(const std::string& op, const std::string& variant, Dim rows, bool gate_has_rows, bool reverse) {
  return {op,
          variant,
          {reals({rows, 3}), reals({rows, 4, 2}), reals({3, 3}, -1, 1), reals({2, 3}, -1, 1),
           reals(gate_has_rows ? Shape{rows, 3} : Shape{3}, 0.5, 1)},
          [=](const Values& v) {
            const auto cell = [&](const Values& h, const Values& x) {
              const Value next = tanh(matmul(h[0], v[2]) + matmul(x[0], v[3])) * v[4];
              return CellResult{{next}, {next}};
            };
            return scan(cell, {v[0]}, {v[1]}, {.reverse = reverse}).outputs[0];
          },
          [=](const Arrays& a) { return recurrence(a, reverse); }};
}

}  // namespace

void add_scan_rows(Table& table) {
  table.push_back(recurrence_row("scan", "", batch, false, false));
  table.push_back(recurrence_row("scan", "reverse_with_captured_rows", batch, true, true));
  table.push_back(recurrence_row("result", "of_two_sequences_a_row", batch * 2, true, false));
  table.push_back({"scan",
                   "nested",
                   {reals({batch, 2}), reals({batch, 3, 2}), reals({2}, 0.2, 0.9)},
                   [](const Values& v) {
                     const auto twice = [&](const Values& h, const Values& /*none*/) {
                       return CellResult{{tanh(h[0] * v[2])}};
                     };
                     const auto cell = [&](const Values& h, const Values& x) {
                       return scan(twice, {h[0] + x[0]}, {}, {.length = 2});
                     };
                     return scan(cell, {v[0]}, {v[1]}).states[0];
                   },
                   [](const Arrays& a) {
                     return tabulate(a[0].dims, [&](const Dims& at) {
                       double h = a[0][at];
                       for (int64_t t = 0; t < 3; ++t)
                         h = std::tanh(std::tanh((h + a[1][{at[0], t, at[1]}]) * a[2][at]) * a[2][at]);
                       return h;
                     });
                   }});
}

}  // namespace plait

#include "tests/ops/table.h"

namespace plait {
namespace {

Array product(const Array& a, const Array& b, MatmulOptions options) {
  const int64_t depth = b.dims[options.transpose_b ? 1 : 0];
  const int64_t columns = b.dims[options.transpose_b ? 0 : 1];
  const int64_t rows = std::ssize(a.elements) / depth;
  Dims dims = options.transpose_a ? Dims{rows, depth} : a.dims;
  dims.back() = columns;
  Array result(dims);
  const double* left = a.elements.data();
  const double* right = b.elements.data();
  double* out = result.elements.data();
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t k = 0; k < depth; ++k) {
        out[i * columns + j] += left[options.transpose_a ? k * rows + i : i * depth + k] *
                                right[options.transpose_b ? j * depth + k : k * columns + j];
      }
    }
  }
  return result;
}

Row matmul_row(const std::string& variant, const Sample& a, const Sample& b, int64_t rows, MatmulOptions options = {},
               bool tiles = true) {
  return {.op = "matmul",
          .variant = variant,
          .operands = {a, b},
          .build = [=](const Values& x) { return matmul(x[0], x[1], options); },
          .expect = [=](const Arrays& x) { return product(x[0], x[1], options); },
          .rows = rows,
          .tiles = tiles};
}

Array stacked_product(const Array& a, const Array& b, MatmulOptions options) {
  const auto stack_of = [](const Array& x) { return Array(Dims(x.dims.begin(), x.dims.end() - 2)); };
  Dims dims = map_elements({stack_of(a), stack_of(b)}, [](const double* /*operands*/) { return 0.0; }).dims;
  dims.insert(dims.end(), {a.dims.end()[options.transpose_a ? -1 : -2], b.dims.end()[options.transpose_b ? -2 : -1]});
  const auto element = [](const Array& x, Dims index, int64_t row, int64_t column, bool transposed) {
    index.end()[-2] = transposed ? column : row;
    index.back() = transposed ? row : column;
    return x[index];
  };
  return tabulate(dims, [&](const Dims& at) {
    double total = 0;
    for (int64_t k = 0; k < a.dims.end()[options.transpose_a ? -2 : -1]; ++k) {
      total += element(a, at, at.end()[-2], k, options.transpose_a) * element(b, at, k, at.back(), options.transpose_b);
    }
    return total;
  });
}

Row stacked_row(const std::string& variant, const Shape& a, const Shape& b, MatmulOptions options = {},
                bool tiles = true) {
  return {.op = a.rank() > 2 && b.rank() > 2 ? "batched_matmul" : "matmul",
          .variant = variant,
          .operands = {reals(a), reals(b)},
          .build = [=](const Values& x) { return matmul(x[0], x[1], options); },
          .expect = [=](const Arrays& x) { return stacked_product(x[0], x[1], options); },
          .tiles = tiles};
}

}  // namespace

void add_matmul_rows(Table& table) {
  table.insert(table.end(),
               {
                   matmul_row("small", reals({batch, 5}), reals({5, 3}), 7),
                   matmul_row("dense", reals({batch, 67}), reals({67, 65}), 70),
                   matmul_row("one_column", reals({batch, 130}), reals({130, 1}), 70),
                   matmul_row("narrow", reals({batch, 130}), reals({130, 3}), 30),
                   matmul_row("ragged", reals({batch, 21}), reals({21, 20}), 11),
                   matmul_row("sparse", {{batch, 70}, -2, 2, Kind::real, 0.95}, reals({70, 67}), 30),
                   matmul_row("all_zeros", {{batch, 40}, -2, 2, Kind::real, 1}, reals({40, 67}), 13),
                   matmul_row("stacked", reals({batch, 3, 5}), reals({5, 4}), 7),
                   matmul_row("transposed_a", reals({batch, 19}), reals({batch, 21}), 7, {.transpose_a = true}),
                   matmul_row("transposed_b", reals({batch, 19}), reals({21, 19}), 7, {.transpose_b = true}),
                   matmul_row("transposed_both", reals({5, 19}), reals({21, 5}), 7, {true, true}),
                   matmul_row("rows_by_rows", reals({batch, 5}), reals({batch, 5}), 7, {.transpose_b = true}, false),
                   stacked_row("heads", {batch, 2, 3, 5}, {batch, 2, 5, 19}),
                   stacked_row("broadcast", {batch, 1, 2, 4, 3}, {3, 1, 4, 2}, {.transpose_a = true}),
                   stacked_row("transposed_b", {1, 3, 5}, {batch, 4, 5}, {.transpose_b = true}),
                   stacked_row("transposed_both", {1, 5, 7}, {1, 4, 5}, {true, true}),
                   stacked_row("one_column", {batch, 3, 21}, {batch, 21, 1}),
                   stacked_row("over_the_batch", {2, 3, batch}, {2, batch, 4}, {}, false),
                   stacked_row("matrix_by_stack", {4, 3}, {batch, 2, 3, 5}),
                   stacked_row("transposed_stack", {batch, 3, 5}, {4, 3}, {true, true}),
                   {"matmul",
                    "with_bias",
                    {reals({batch, 19}), reals({19, 21}), reals({21})},
                    [](const Values& x) { return matmul(x[0], x[1]) + x[2]; },
                    [](const Arrays& x) {
                      return map_elements({product(x[0], x[1], {}), x[2]}, [](const double* e) { return e[0] + e[1]; });
                    }},
               });
}

}  // namespace plait

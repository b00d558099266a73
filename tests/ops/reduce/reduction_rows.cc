#include <algorithm>
#include <cmath>

#include "tests/ops/table.h"

namespace plait {
namespace {

Array largest_to(const Array& x, const Dims& dims) {
  return fold_to(x, dims, -HUGE_VAL, [](double a, double b) { return std::max(a, b); });
}

Array smallest_to(const Array& x, const Dims& dims) {
  return fold_to(x, dims, HUGE_VAL, [](double a, double b) { return std::min(a, b); });
}

Array soft_maximum_to(const Array& x, const Dims& dims) {
  return fold_to(x, dims, -HUGE_VAL, [](double a, double b) { return std::log(std::exp(a) + std::exp(b)); });
}

Array average_to(const Array& x, const Dims& dims) {
  const double share = static_cast<double>(element_count(dims)) / static_cast<double>(x.elements.size());
  return map_elements({add_up_to(x, dims)}, [=](const double* sum) { return *sum * share; });
}

/// Adds a row for each kind of reduction.
void add_reductions(Table& table, const std::string& variant, const Shape& shape, const Dims& axes, bool keep_axes) {
  const auto reduces = [=](int axis) {
    return axes.empty() || std::ranges::count(axes, axis) + std::ranges::count(axes, axis - shape.rank()) > 0;
  };
  const auto add = [&](const std::string& op, auto reduce, auto reference, bool tiles) {
    const auto expect = [=](const Arrays& x) {
      Dims kept = x[0].dims;
      Dims dropped;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (reduces(axis)) kept[axis] = 1;
        if (!reduces(axis)) dropped.push_back(kept[axis]);
      }
      return reference(x[0], kept).reshaped(keep_axes ? kept : dropped);
    };
    const auto build = [=](const Values& x) { return reduce(x[0], axes, keep_axes); };
    table.push_back({op, variant, {reals(shape)}, build, expect, 7, tiles});
  };
  add("sum", &sum, add_up_to, true);
  add("mean", &mean, average_to, true);
  add("max", &max, largest_to, !(shape.batched() && reduces(0)));
  add("min", &min, smallest_to, !(shape.batched() && reduces(0)));
  add("logsumexp", &logsumexp, soft_maximum_to, !(shape.batched() && reduces(0)));
}

Row sum_to_row(const std::string& variant, const Shape& from, const Shape& to, int64_t rows = 7) {
  return {.op = "sum_to",
          .variant = variant,
          .operands = {reals(from)},
          .build = [=](const Values& x) { return sum_to(x[0], to); },
          .expect = [=](const Arrays& x) { return add_up_to(x[0], to.at(rows)); },
          .rows = rows};
}

/// The second operand only gives the program a batch.
Row broadcast_row(const std::string& variant, const Shape& from, const Shape& to) {
  return {"broadcast_to",
          variant,
          {reals(from), reals(to)},
          [=](const Values& x) {
            return concat({broadcast_to(x[0], to), x[1]}, -1);
          },
          [=](const Arrays& x) {
            Dims dims = x[1].dims;
            dims.back() *= 2;
            return tabulate(dims, [&](Dims index) {
              const int64_t part = index.back() / x[1].dims.back();
              index.back() %= x[1].dims.back();
              return x[part][index];
            });
          }};
}

Row argmax_row(const std::string& variant, const Shape& shape, int axis) {
  const auto expect = [=](const Arrays& x) {
    Dims dims = x[0].dims;
    dims[axis] = 1;
    const Array largest = largest_to(x[0], dims);
    Array positions(dims);
    for_each_index(x[0].dims, [&](const Dims& index) {
      if (x[0][index] == largest[index]) positions[index] = static_cast<double>(index[axis]);
    });
    dims.erase(dims.begin() + axis);
    return positions.reshaped(dims);
  };
  return {"argmax", variant, {reals(shape)}, [=](const Values& x) { return argmax(x[0], axis); }, expect, 7, axis > 0};
}

Row cyclic_row(const std::string& variant, const Shape& shape, int axis, int64_t first, int64_t count,
               int64_t rows = 7) {
  const auto expect = [=](const Arrays& x) {
    const int64_t size = x[0].dims[axis];
    return tabulate(x[0].dims, [&](Dims index) {
      const int64_t start = index[axis] + first;
      double total = 0;
      for (int64_t k = 0; k < count; ++k) {
        index[axis] = ((start + k) % size + size) % size;
        total += x[0][index];
      }
      return total;
    });
  };
  const auto build = [=](const Values& x) { return cyclic_sum(x[0], axis, first, count); };
  return {"cyclic_sum", variant, {reals(shape)}, build, expect, rows};
}

Row cumsum_row(const std::string& variant, const Shape& shape, int axis, bool reverse) {
  const auto expect = [=](const Arrays& x) {
    return tabulate(x[0].dims, [&](Dims index) {
      const int64_t own = index[axis];
      double total = 0;
      for (index[axis] = 0; index[axis] < x[0].dims[axis]; ++index[axis]) {
        if (reverse ? index[axis] >= own : index[axis] <= own) total += x[0][index];
      }
      return total;
    });
  };
  const auto build = [=](const Values& x) { return cumsum(x[0], axis - shape.rank(), reverse); };
  return {"cumsum", variant, {reals(shape)}, build, expect, 7, !shape[axis].batched};
}

}  // namespace

void add_reduction_rows(Table& table) {
  table.insert(table.end(),
               {cumsum_row("last_axis", {batch, 19}, 1, false), cumsum_row("reversed", {batch, 2, 5, 3}, 2, true),
                cumsum_row("rows", {batch, 3}, 0, false), cumsum_row("weights", {4, 3}, 0, true)});
  add_reductions(table, "all", {batch, 5, 3}, {}, false);
  add_reductions(table, "rows", {batch * 2, 21}, {0}, false);
  add_reductions(table, "last_axis", {batch, 21}, {-1}, false);
  add_reductions(table, "kept_middle", {batch, 4, 3, 5}, {2, 1}, true);
  add_reductions(table, "apart", {2, 4, 3, 5}, {1, 3}, false);
  add_reductions(table, "scalar", {}, {}, false);
  table.insert(table.end(), {
                                sum_to_row("many_rows", {batch, 35}, {35}, 150),
                                sum_to_row("channels", {batch, 5, 4, 3}, {3}),
                                sum_to_row("each_row", {batch, 70}, {batch, 1}),
                                sum_to_row("alternate_axes", {batch, 3, 4, 5}, {3, 1, 5}),
                                sum_to_row("scalar", {batch, 130}, {}, 20),
                                sum_to_row("weights", {40, 33}, {40, 1}),
                                broadcast_row("scalar", {}, {batch, 19}),
                                broadcast_row("row", {19}, {batch, 2, 19}),
                                broadcast_row("column", {batch, 1}, {batch, 19}),
                                broadcast_row("alternate_axes", {3, 1, 5}, {batch, 3, 4, 5}),
                                broadcast_row("weights", {4, 1}, {2, 4, 3}),
                                argmax_row("classes", {batch, 10}, 1),
                                argmax_row("middle_axis", {batch, 4, 3}, 1),
                                argmax_row("rows", {batch, 3}, 0),
                                cyclic_row("down", {batch, 18, 18}, 1, -1, 3, 11),
                                cyclic_row("across", {batch, 18, 18}, 2, -1, 3, 11),
                                cyclic_row("rotation", {batch, 9}, 1, 2, 1),
                                cyclic_row("behind", {batch, 9, 2}, 1, -5, 4),
                                cyclic_row("several_turns", {5, 3}, 0, 23, 2),
                                cyclic_row("whole_ring", {batch, 6}, 1, 0, 6),
                            });
}

}  // namespace plait

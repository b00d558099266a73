#include <cmath>

#include "tests/ops/table.h"

namespace plait {
namespace {

Array unchanged(const Arrays& x) { return x[0]; }

Row reshape_row(const std::string& variant, const Shape& from, const Shape& to, const Dims& sizes, bool tiles = true) {
  return {.op = "reshape",
          .variant = variant,
          .operands = {reals(from)},
          .build = [=](const Values& x) { return reshape(x[0], to); },
          .expect = [=](const Arrays& x) { return x[0].reshaped(sizes); },
          .tiles = tiles};
}

Row transpose_row(const std::string& variant, const Sample& operand, const Dims& order) {
  const auto expect = [=](const Arrays& x) {
    const auto permuted = [&](Dims sizes) {
      const Dims given = sizes;
      for (size_t axis = 0; axis < order.size(); ++axis) sizes[axis] = given[order[axis]];
      return sizes;
    };
    Array result(permuted(x[0].dims));
    for_each_index(x[0].dims, [&](const Dims& index) { result[permuted(index)] = x[0][index]; });
    return result;
  };
  return {.op = "transpose",
          .variant = variant,
          .operands = {operand},
          .build = [=](const Values& x) { return transpose(x[0], order); },
          .expect = expect,
          .tiles = !operand.shape.batched() || order[0] == 0};
}

Row slice_row(const std::string& variant, const Sample& operand, int axis, int64_t begin, int64_t end) {
  const auto expect = [=](const Arrays& x) {
    Dims dims = x[0].dims;
    dims[axis] = end - begin;
    return tabulate(dims, [&](Dims index) {
      index[axis] += begin;
      return x[0][index];
    });
  };
  return {"slice", variant, {operand}, [=](const Values& x) { return slice(x[0], axis, begin, end); }, expect};
}

Row pad_row(const std::string& variant, const Sample& operand, const Dims& before, const Dims& after, double fill) {
  const auto expect = [=](const Arrays& x) {
    Dims dims = x[0].dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] += before[axis] + after[axis];
    Array result(dims, fill);
    for_each_index(x[0].dims, [&](const Dims& index) {
      Dims moved = index;
      for (size_t axis = 0; axis < dims.size(); ++axis) moved[axis] += before[axis];
      result[moved] = x[0][index];
    });
    return result;
  };
  return {"pad", variant, {operand}, [=](const Values& x) { return pad(x[0], before, after, fill); }, expect};
}

Row concat_row(const std::string& variant, const std::vector<Sample>& parts, int axis) {
  const auto expect = [=](const Arrays& x) {
    Dims dims = x[0].dims;
    for (size_t part = 1; part < x.size(); ++part) dims[axis] += x[part].dims[axis];
    return tabulate(dims, [&](Dims index) {
      size_t part = 0;
      while (index[axis] >= x[part].dims[axis]) index[axis] -= x[part++].dims[axis];
      return x[part][index];
    });
  };
  return {"concat", variant, parts, [=](const Values& x) { return concat(x, axis); }, expect};
}

Row gather_row(const std::string& variant, const Sample& table, const Sample& indices, int axis, bool tiles = true) {
  const auto expect = [=](const Arrays& x) {
    const Dims& picks = x[1].dims;
    Dims dims = x[0].dims;
    dims.insert(dims.erase(dims.begin() + axis), picks.begin(), picks.end());
    return tabulate(dims, [&](Dims index) {
      const auto first = index.begin() + axis;
      const auto picked = static_cast<int64_t>(x[1][Dims(first, first + std::ssize(picks))]);
      index.insert(index.erase(first, first + std::ssize(picks)), (picked + x[0].dims[axis]) % x[0].dims[axis]);
      return x[0][index];
    });
  };
  return {.op = "gather",
          .variant = variant,
          .operands = {table, indices},
          .build = [=](const Values& x) { return gather(x[0], x[1], axis); },
          .expect = expect,
          .tiles = tiles};
}

Array scattered_rows(const Arrays& x) {
  Array table(x[0].dims);
  for_each_index(x[2].dims, [&](const Dims& i) { table[{static_cast<int64_t>(x[1][{i[0]}]), i[1]}] += x[2][i]; });
  return table;
}

void add_leaf_rows(Table& table) {
  const auto itself = [](const Values& x) { return x[0]; };
  table.push_back({"input", "", {reals({batch, 3})}, itself, unchanged});
  table.push_back({"parameter", "", {reals({4, 3})}, itself, unchanged});
  table.push_back({"constant",
                   "",
                   {reals({batch, 2})},
                   [](const Values& x) {
                     return x[0] * x[0].graph().constant(Tensor::of<float>({2}, {3, -0.5}));
                   },
                   [](const Arrays& x) {
                     return tabulate(x[0].dims, [&](const Dims& i) { return x[0][i] * (i[1] == 0 ? 3 : -0.5); });
                   }});
  table.push_back({"batch_size",
                   "",
                   {reals({batch, 2})},
                   [](const Values& x) { return x[0] * x[0].graph().batch_size(); },
                   [](const Arrays& x) { return map_elements(x, [](const double* e) { return 7 * e[0]; }); }});
}

void add_identity_rows(Table& table) {
  table.push_back({.op = "stop_gradient",
                   .operands = {reals({batch, 3})},
                   .build = [](const Values& x) { return stop_gradient(x[0]); },
                   .expect = unchanged,
                   .smooth = false});
  const auto as_real = [](const Values& x) { return to_real(x[0]); };
  table.push_back({"to_real", "integers", {integers({batch, 3}, -9, 9)}, as_real, unchanged});
  table.push_back({"to_real", "reals", {reals({batch, 3})}, as_real, unchanged});

  table.push_back({"to_integer",
                   "",
                   {reals({batch, 3}, -9, 9)},
                   [](const Values& x) { return to_integer(x[0]); },
                   [](const Arrays& x) { return map_elements(x, [](const double* e) { return std::trunc(*e); }); }});

  // Noise is absent from inference; the other checks compile for training.
  const auto drop = [](const Values& x) { return dropout(x[0], 0.3); };
  table.push_back({"dropout", "rows", {reals({batch, 37})}, drop, unchanged});
  table.push_back({"dropout", "several_lines_a_row", {reals({batch * 3, 5})}, drop, unchanged});
  table.push_back({"dropout", "weights", {reals({9, 5})}, drop, unchanged});
  const auto shift = [](const Values& x) { return random_shift(x[0], 2); };
  table.push_back({"random_shift", "grey", {reals({batch, 6, 5, 1})}, shift, unchanged});
  table.push_back({"random_shift", "out_of_sight", {reals({batch * 2, 2, 7, 3})}, shift, unchanged});
}

Row stack_row(const std::string& variant, const Sample& part, int64_t axis, bool tiles = true) {
  const int64_t place = axis < 0 ? axis + part.shape.rank() + 1 : axis;
  const auto expect = [=](const Arrays& x) {
    Dims dims = x[0].dims;
    dims.insert(dims.begin() + place, 3);
    return tabulate(dims, [&](Dims index) {
      const int64_t which = index[place];
      index.erase(index.begin() + place);
      return x[which][index];
    });
  };
  return {"stack", variant, {part, part, part}, [=](const Values& x) { return stack(x, axis); }, expect, 7, tiles};
}

/// Joining the parts in reverse shows where the cuts were. `order` lists the positions that result.
template <class Sizes>
Row split_row(const std::string& variant, const Sizes& sizes, const Dims& order) {
  const auto build = [=](const Values& x) {
    const Values parts = split(x[0], sizes, -2);
    return concat({parts.rbegin(), parts.rend()}, 1);
  };
  const auto expect = [=](const Arrays& x) {
    return tabulate(x[0].dims, [&](const Dims& at) { return x[0][{at[0], order[at[1]], at[2]}]; });
  };
  return {"split", variant, {reals({batch, 7, 2})}, build, expect};
}

}  // namespace

void add_layout_rows(Table& table) {
  table.insert(table.end(),
               {stack_row("time", reals({batch, 5}), 1), stack_row("last_axis", reals({batch, 2}), -1),
                stack_row("before_the_rows", reals({batch, 2}), 0, false), stack_row("scalars", reals({}), 0),
                stack_row("integers", integers({batch}, 0, 9), 1), split_row("by_size", 3, {6, 3, 4, 5, 0, 1, 2}),
                split_row("by_sizes", Dims{1, 4, 2}, {5, 6, 1, 2, 3, 4, 0})});
  add_leaf_rows(table);
  add_identity_rows(table);
  table.insert(table.end(), {
                                reshape_row("split_rows", {batch, 12}, {batch * 3, 4}, {21, 4}),
                                reshape_row("join_rows", {batch * 3, 4}, {batch, -1}, {7, 12}),
                                reshape_row("open_batch", {batch, 12}, {-1, 6}, {14, 6}),
                                reshape_row("batch_last", {batch, 3}, {3, batch}, {3, 7}, false),
                                reshape_row("weights", {3, 4}, {2, 6}, {2, 6}),
                                {"flatten",
                                 "",
                                 {reals({batch, 3, 2})},
                                 [](const Values& x) { return flatten(x[0]); },
                                 [](const Arrays& x) {
                                   return x[0].reshaped({7, 6});
                                 }},

                                transpose_row("matrix", reals({37, 50}), {1, 0}),
                                transpose_row("shared_among_threads", reals({150, 131}), {1, 0}),
                                transpose_row("thin", reals({3, 70}), {1, 0}),
                                transpose_row("filters", reals({3, 2, 4, 17}), {3, 0, 1, 2}),
                                transpose_row("channels_last", reals({batch, 3, 5, 4}), {0, 2, 3, 1}),
                                transpose_row("runs", reals({batch, 3, 5, 4}), {0, 2, 1, 3}),
                                transpose_row("reversed", reals({2, 3, 4, 5}), {3, 2, 1, 0}),
                                transpose_row("unit_axes", reals({batch, 1, 5, 4}), {0, 2, 3, 1}),
                                transpose_row("batch_last", reals({batch, 19}), {1, 0}),
                                transpose_row("integers", integers({batch, 9, 10}, -99, 99), {0, 2, 1}),

                                slice_row("columns", reals({batch, 40}), 1, 3, 38),
                                slice_row("one_column", reals({batch, 5}), 1, 2, 3),
                                slice_row("middle_axis", reals({batch, 5, 3}), 1, 1, 4),
                                slice_row("first_axis", reals({6, 3}), 0, 2, 6),
                                slice_row("all", reals({batch, 3}), 1, 0, 3),
                                slice_row("integers", integers({batch, 4}, -9, 9), 1, 1, 3),

                                pad_row("images", reals({batch, 4, 5, 3}), {0, 1, 2, 0}, {0, 3, 0, 0}, 0),
                                pad_row("every_axis", reals({2, 3, 1}), {1, 0, 2}, {2, 1, 1}, -1.5),
                                pad_row("nothing", reals({batch, 3}), {0, 0}, {0, 0}, 1),
                                pad_row("integers", integers({batch, 3}, 0, 9), {0, 1}, {0, 2}, -1),

                                concat_row("columns", {reals({batch, 19}), reals({batch, 1}), reals({batch, 4})}, 1),
                                concat_row("middle_axis", {reals({batch, 2, 3}), reals({batch, 4, 3})}, 1),
                                concat_row("first_axis", {reals({2, 3}), reals({4, 3})}, 0),
                                concat_row("one_part", {reals({batch, 3})}, 1),
                                concat_row("integers", {integers({batch, 2}, 0, 9), integers({batch, 1}, 0, 9)}, 1),

                                gather_row("embedding", reals({5, 19}), integers({batch, 2}, -5, 5), 0),
                                gather_row("columns", reals({batch, 6, 2}), integers({9}, 0, 6), 1),
                                gather_row("one_index", reals({batch, 6}), integers({}, 0, 6), 1),
                                gather_row("integers", integers({5}, 0, 99), integers({batch}, 0, 5), 0),
                                gather_row("rows_by_rows", reals({batch, 3}), integers({batch}, 0, 7), 0, false),
                                gather_row("some_rows", reals({batch, 3}), integers({2}, 0, 7), 0, false),
                                gather_row("batch_last", reals({2, 4}), integers({batch}, 0, 4), 1, false),
                                {"scatter_add",
                                 "",
                                 {reals({4, 3}), integers({batch}, 0, 4), reals({batch, 3})},
                                 [](const Values& x) { return pull_back(gather(x[0], x[1]), x[2], x[0]); },
                                 scattered_rows},
                            });
}

}  // namespace plait

#include "plait/frontends/onnx/import/lazy_layout.h"

#include <algorithm>
#include <map>

#include "plait/graph/builtins/state.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/layout/strided_view.h"
#include "plait/ops/matmul/matmul.h"

namespace plait::onnx_files {
namespace {

bool is_transpose(const Value& x) { return x.is(transpose_op()); }
bool is_reshape(const Value& x) { return x.is(reshape_op()); }
bool is_one_number(const Value& x) { return !x.shape().batched() && x.shape().count() == 1; }

/// The input and the order of a transpose, or else `x` itself with the order that changes nothing.
std::pair<Value, Dims> before_transpose(const Value& x) {
  if (!is_transpose(x)) return {x, sequence(x.rank())};
  return {x.input(0), x.attributes().get<Dims>("order")};
}

Dims order_moving(int rank, int from, int to) {
  Dims order = sequence(rank);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

/// The number of elements in the axes before the batch axis, or 0 if the shape has not exactly one.
int64_t count_before_batch(const Shape& shape) {
  const std::optional<int> axis = batch_axis(shape);
  return axis ? Shape(shape.begin(), shape.begin() + *axis).count() : 0;
}

/// Reshapes a value with an inner batch axis by way of its rows, if the elements before that axis stay before it. The
/// batch axis may take in some of those after it, or give them back, as it does with the heads of an attention.
Value reshaped_around_batch(const Value& x, const Value& result) {
  const int64_t before = count_before_batch(x.shape());
  if (before <= 1 || before != count_before_batch(result.shape())) return {};
  const int axis = batch_axis(result.shape()).value_or(0);
  const Dim from = x.shape()[batch_axis(x.shape()).value_or(0)];
  const Dim to = result.shape()[axis];
  if (std::max(from.factor, to.factor) % std::min(from.factor, to.factor) != 0) return {};
  Value rows = rows_first(x);
  if (from != to) {
    const Shape grouped = to.factor > from.factor ? Shape{from, before, to.factor / from.factor, -1}
                                                  : Shape{to, from.factor / to.factor, before, -1};
    rows = transpose(reshape(rows, grouped), {0, 2, 1, 3});
  }
  return moved_axis(reshaped(rows, rows_first(result).shape()), 0, axis);
}

/// Reshapes before a transpose and not after it, if the axes that are joined are neighbours there too, as a picture's
/// rows and columns are when they become a sequence.
Value reshaped_before_transpose(const Value& x, const Shape& shape) {
  const auto has_unit_axis = [](const Shape& sizes) { return std::ranges::count(sizes, Dim(1)) > 0; };
  if (!x.shape().has_rows() || shape[0] != x.shape()[0] || has_unit_axis(x.shape()) || has_unit_axis(shape)) return {};
  const std::optional<StridedView> view = StridedView(x, shape).through_source();
  if (!view) return {};
  Dims stored_axes = sequence(shape.rank());
  std::ranges::sort(stored_axes.begin() + 1, stored_axes.end(), std::greater(),
                    [&](int64_t axis) { return view->strides[axis]; });
  Shape stored;
  Dims order(shape.size());
  for (const int64_t axis : stored_axes) {
    order[axis] = stored.rank();
    stored.push_back(shape[axis]);
  }
  return permuted(reshape(x.input(0), stored), order);
}

/// Arranges `operand` so that it is broadcast against `lead.value` as it would have been against the logical value.
Value broadcast_alike(const Stored& lead, const Value& operand) {
  const Value arranged = lead.alike(with_rank(operand, lead.value.rank()));
  if (arranged.shape().batched() || operand.rank() == lead.value.rank()) return arranged;
  Shape shape = arranged.shape();
  shape.erase(shape.begin(), std::ranges::find_if(shape, [](Dim dim) { return dim != Dim(1); }));
  return reshaped(arranged, shape);
}

/// Returns the parameters and their final forms. A final form is the end of the chain of reshapes and transposes that
/// nothing else reads from, or the parameter itself if there is no such chain.
std::pair<Values, Values> final_forms(const Values& results) {
  const Values needed = ancestors(results);
  std::map<int, Values> readers;
  for (const Value& result : results) readers[result.id()].emplace_back();
  for (const Value& value : needed) {
    for (const int input : value.node().inputs) readers[input].push_back(value);
  }
  Values parameters;
  Values forms;
  for (const Value& parameter : needed) {
    if (!parameter.is(parameter_op()) || is_state(parameter)) continue;
    Value form = parameter;
    while (readers[form.id()].size() == 1) {
      const Value reader = readers[form.id()][0];
      if (!reader || !(is_transpose(reader) || is_reshape(reader))) break;
      form = reader;
    }
    parameters.push_back(parameter);
    forms.push_back(form);
  }
  return {parameters, forms};
}

}  // namespace

Value permuted(const Value& x, const Dims& order) {
  if (!std::ranges::is_permutation(order, sequence(x.rank()))) {
    fail("the order ", to_string(order), " must list each axis of ", x.shape(), " once");
  }
  const auto [source, first_order] = before_transpose(x);
  Dims both;
  Dims moving;
  Shape shape;
  for (const int64_t axis : order) {
    both.push_back(first_order[axis]);
    shape.push_back(x.shape()[axis]);
    if (shape.back() != Dim(1)) moving.push_back(both.back());
  }
  return std::ranges::is_sorted(moving) ? reshaped(source, shape) : transpose(source, both);
}

Value reshaped(const Value& x, const Shape& shape) {
  const Value source = is_reshape(x) ? x.input(0) : x;
  const Value result = reshape(source, shape);
  if (result.shape() == x.shape()) return x;
  if (result.shape() == source.shape()) return source;
  if (!is_transpose(source)) return result;
  if (Value lazy = reshaped_around_batch(source, result)) return lazy;
  const Value lazy = reshaped_before_transpose(source, result.shape());
  return lazy ? lazy : result;
}

Value as_sequences(const Value& matrix) {
  if (matrix.rank() != 2 || !matrix.shape().has_rows() || !is_reshape(matrix) || !is_transpose(matrix.input(0))) {
    return matrix;
  }
  const int64_t before = count_before_batch(matrix.input(0).shape());
  const int64_t rows = matrix.shape()[0].factor;
  if (before <= 1 || rows % before != 0) return matrix;
  return reshaped(matrix, {before, batch * (rows / before), matrix.shape()[1]});
}

Value moved_axis(const Value& x, int from, int to) {
  return from == to ? x : permuted(x, order_moving(x.rank(), from, to));
}

std::optional<int> batch_axis(const Shape& shape) {
  if (std::ranges::count(shape, true, &Dim::batched) != 1) return std::nullopt;
  return static_cast<int>(std::ranges::find(shape, true, &Dim::batched) - shape.begin());
}

Value rows_first(const Value& x) { return moved_axis(x, batch_axis(x.shape()).value_or(0), 0); }

Value with_rank(const Value& x, int rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshaped(x, shape);
}

Value with_unit_axis(const Value& x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshaped(x, shape);
}

Value without_axes(const Value& x, Dims axes) {
  Shape shape = x.shape();
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) shape.erase(shape.begin() + axis);
  return reshaped(x, shape);
}

Value part_of(const Value& x, int64_t axis, int64_t begin, int64_t end) {
  if (begin == 0 && Dim(end) == x.shape()[axis]) return x;
  const Stored stored(x);
  return stored.logical(slice(stored.value, stored.axis(axis), begin, end));
}

Value joined(Values parts, int64_t axis) {
  const Stored first(parts[0]);
  for (Value& part : parts) part = first.alike(part);
  const int64_t stored_axis = first.axis(axis);
  return first.logical(parts.size() == 1 ? parts[0] : concat(parts, stored_axis));
}

Stored::Stored(const Value& logical) {
  std::tie(value, order) = before_transpose(logical);
  if (batch_axis(value.shape()).value_or(0) == 0) return;
  value = rows_first(logical);
  order = order_moving(logical.rank(), 0, batch_axis(logical.shape()).value_or(0));
}

int64_t Stored::axis(int64_t logical_axis) const { return order[value.shape().axis(logical_axis)]; }

Value Stored::alike(const Value& other) const {
  Dims inverse(order.size());
  for (int axis = 0; axis < value.rank(); ++axis) inverse[order[axis]] = axis;
  return permuted(other, inverse);
}

Value elementwise(const Values& operands, const Formula& formula) {
  const Value lead = std::ranges::max(operands, {}, [](const Value& x) {
    return std::tuple(x.shape().batched(), x.rank(), x.shape().count(), is_transpose(x));
  });
  Values arranged;
  const int rank = std::ranges::max(operands, {}, &Value::rank).rank();
  if (is_reshape(lead) && lead.rank() == rank &&
      std::ranges::all_of(operands, [&](const Value& x) { return x == lead || is_one_number(x); })) {
    for (const Value& x : operands) arranged.push_back(x == lead ? lead.input(0) : reshaped(x, {}));
    return reshaped(is_transpose(lead.input(0)) ? elementwise(arranged, formula) : formula(arranged), lead.shape());
  }
  const Stored stored(with_rank(lead, rank));
  if (stored.value == lead) return formula(operands);
  for (const Value& x : operands) arranged.push_back(broadcast_alike(stored, x));
  return stored.logical(formula(arranged));
}

Value dense_product(const Value& a, const Value& b) {
  if (const Stored rows(a); a.rank() > 2 && rows.axis(-1) == a.rank() - 1) return rows.logical(matmul(rows.value, b));
  if (a.rank() != 2 || !is_reshape(a) || !is_transpose(a.input(0)) || a.shape()[1] != b.shape()[0]) return matmul(a, b);
  const Shape images = a.input(0).shape();
  const Stored stored(a.input(0));
  if (stored.order[0] != 0 || images[0] != a.shape()[0]) return matmul(a, b);
  // With its outputs in the place of the batch, b looks like the images.
  Shape like_images = images;
  like_images[0] = b.shape()[1];
  const Value columns = stored.alike(reshaped(permuted(b, {1, 0}), like_images));
  const Value rows = permuted(reshaped(columns, {b.shape()[1], b.shape()[0]}), {1, 0});
  return matmul(reshaped(stored.value, a.shape()), rows);
}

Graph settle_layouts(const Graph& draft, const Values& inputs, DType precision) {
  Graph graph;
  copy_into(graph, inputs);
  const auto outputs = draft.outputs();
  Values results = output_values(draft);

  const auto [parameters, forms] = final_forms(results);
  const std::vector<Tensor> weights = compute(forms, precision);
  std::vector<std::pair<Value, Value>> replacements;
  for (size_t i = 0; i < forms.size(); ++i) {
    const Value stored = graph.parameter(parameters[i].name(), forms[i].shape(), init::from(weights[i]), Site());
    replacements.emplace_back(forms[i], stored);
  }
  results = copy_into(graph, results, replacements);
  for (size_t i = 0; i < outputs.size(); ++i) graph.output(outputs[i].first, {results[i], Site()});
  return graph;
}

}  // namespace plait::onnx_files

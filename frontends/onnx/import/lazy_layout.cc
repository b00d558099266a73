#include "plait/frontends/onnx/import/lazy_layout.h"

#include <algorithm>
#include <map>

#include "plait/ops/layout/layout.h"
#include "plait/ops/matmul/matmul.h"

namespace plait::onnx_files {
namespace {

bool is_transpose(const Value& x) { return x.is(transpose_op()); }
bool is_reshape(const Value& x) { return x.is(reshape_op()); }
bool is_one_number(const Value& x) { return !x.shape().batched() && x.shape().count() == 1; }

/// Arranges `operand` so that it is broadcast against `lead.value` as it would have been against the logical value.
Value broadcast_alike(const Stored& lead, const Value& operand) {
  Shape shape = operand.shape();
  shape.insert(shape.begin(), lead.value.rank() - operand.rank(), 1);
  const Value arranged = lead.alike(reshaped(operand, shape));
  if (arranged.shape().batched() || operand.rank() == lead.value.rank()) return arranged;
  shape = arranged.shape();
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
    if (!parameter.is(parameter_op())) continue;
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
  const Stored stored(x);
  Dims joined;
  Dims moving;
  Shape shape;
  for (const int64_t axis : order) {
    joined.push_back(stored.order[axis]);
    shape.push_back(x.shape()[axis]);
    if (shape.back() != Dim(1)) moving.push_back(joined.back());
  }
  return std::ranges::is_sorted(moving) ? reshaped(stored.value, shape) : transpose(stored.value, joined);
}

Value reshaped(const Value& x, const Shape& shape) {
  const Value source = is_reshape(x) ? x.input(0) : x;
  const Value result = reshape(source, shape);
  if (result.shape() == x.shape()) return x;
  return result.shape() == source.shape() ? source : result;
}

Stored::Stored(const Value& logical)
    : value(is_transpose(logical) ? logical.input(0) : logical),
      order(is_transpose(logical) ? logical.attributes().get<Dims>("order") : sequence(logical.rank())) {}

int64_t Stored::axis(int64_t logical_axis) const { return order[value.shape().axis(logical_axis)]; }

Value Stored::alike(const Value& other) const {
  Dims inverse(order.size());
  for (int axis = 0; axis < value.rank(); ++axis) inverse[order[axis]] = axis;
  return permuted(other, inverse);
}

Value elementwise(const Values& operands, const Formula& formula) {
  const Value lead = std::ranges::max(operands, {}, [](const Value& x) {
    return std::tuple(x.rank(), x.shape().batched(), x.shape().count(), is_transpose(x));
  });
  Values arranged;
  if (is_reshape(lead) &&
      std::ranges::all_of(operands, [&](const Value& x) { return x == lead || is_one_number(x); })) {
    for (const Value& x : operands) arranged.push_back(x == lead ? lead.input(0) : reshaped(x, {}));
    return reshaped(is_transpose(lead.input(0)) ? elementwise(arranged, formula) : formula(arranged), lead.shape());
  }
  if (!is_transpose(lead)) return formula(operands);
  const Stored stored(lead);
  for (const Value& x : operands) arranged.push_back(broadcast_alike(stored, x));
  return stored.logical(formula(arranged));
}

Value dense_product(const Value& a, const Value& b) {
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

Graph settle_layouts(const Graph& draft, DType precision) {
  Graph graph;
  copy_into(graph, draft.inputs());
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

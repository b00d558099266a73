#include "plait/models/compose.h"

#include "plait/ops/ops.h"

namespace plait {
namespace {

/// Builds `values` of the model's graph again on `x`, with the model's weights as their parameters' first values.
std::vector<Value> rebuild_on(const Value& x, const Model& model, const std::vector<Value>& values) {
  Graph graph = x.graph();
  for (const Value& source : ancestors(values)) {
    if (source.is(parameter_op()) && !graph.find(source.name())) {
      graph.parameter(source.name(), source.shape(), init::from(model[source].clone()), decay_of(source));
    }
  }
  const Value input = examples_input(model.graph());
  return copy_into(graph, values, {{input, x.shape() == input.shape() ? x : reshape(x, input.shape())}});
}

}  // namespace

Value examples_input(const Graph& graph) {
  for (const Value& input : graph.inputs()) {
    if (input.type().kind == Kind::real) return input;
  }
  fail("the model has no real input to take the examples");
}

Value input_of(const Dims& example) {
  Shape shape(example);
  shape.insert(shape.begin(), batch);
  return Graph().input("x", shape);
}

Value input_like(const Tensor& examples) { return Graph().input("x", Shape::batch_like(examples)); }

Value labels_for(const Value& x) { return x.graph().labels("labels"); }

Formula chain(const Formula& first, const Formula& second) {
  return [=](const Value& x) { return second(first(x)); };
}

Tensor evaluate(const Formula& formula, const Tensor& rows, const ModelOptions& options) {
  const Value x = input_like(rows);
  const Value y = formula(x);
  return Model(x.graph(), options).eval(y, {{x, rows}});
}

Formula trained_formula(const Model& model, const Value& value) {
  return [=](const Value& x) { return rebuild_on(x, model, {value})[0]; };
}

Model prepend(const Formula& first, const Tensor& raw, const Model& model) {
  const auto outputs = model.graph().outputs();
  const Value loss = model.graph().loss();
  std::vector<Value> values;
  for (const auto& [name, value] : outputs) values.push_back(value);
  if (loss) values.push_back(loss);

  const Value x = input_like(raw);
  const std::vector<Value> copies = rebuild_on(first(x), model, values);
  Graph graph = x.graph();
  for (size_t i = 0; i < outputs.size(); ++i) graph.output(outputs[i].first, copies[i]);
  if (loss) graph.loss(copies.back());
  return Model(graph, model.options());
}

void copy_shared_weights(const Model& from, const Model& to) {
  for (const Value& parameter : from.parameters()) {
    if (to.graph().find(parameter.name())) to[parameter].copy_from(from[parameter]);
  }
}

Model with_graph(const Model& model, const Graph& graph) {
  const Model copy(graph, model.options());
  copy_shared_weights(model, copy);
  copy.metadata() = model.metadata();
  return copy;
}

}  // namespace plait

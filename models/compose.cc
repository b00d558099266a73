#include "plait/models/compose.h"

#include <algorithm>
#include <map>

#include "plait/graph/ir/graph_data.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// The initializer of a parameter that was copied from a trained model.
struct TrainedWeights {
  void operator()(const Tensor& parameter, Random /*random*/) const { parameter.copy_from(values); }

  const void* source;  ///< Where that model holds the parameter, which tells models apart.
  Tensor values;
};

/// `name`, or else the first of "name.2", "name.3" and so on that none of the graphs has.
std::string free_name(const std::string& name, std::initializer_list<Graph> graphs) {
  std::string free = name;
  for (int number = 2; std::ranges::any_of(graphs, [&](const Graph& graph) { return bool{graph.find(free)}; });
       ++number) {
    free = text(name, '.', number);
  }
  return free;
}

/// Builds `values` of the model's graph again on `x`, with the model's weights as their parameters' first values. A
/// formula that is applied twice in one graph finds its earlier copies of the parameters, so its weights are tied.
std::vector<Value> rebuild_on(const Value& x, const Model& model, const std::vector<Value>& values) {
  Graph graph = x.graph();
  const auto trained = [](const Value& parameter) { return parameter.node().initializer.target<TrainedWeights>(); };
  std::map<const void*, Value> copies;
  for (const Value& earlier : GraphData::of(graph).nodes(&parameter_op())) {
    if (trained(earlier) != nullptr) copies[trained(earlier)->source] = earlier;
  }
  std::vector<std::pair<Value, Value>> replacements;
  for (const Value& source : ancestors_with_updates(values)) {
    if (!source.is(parameter_op())) continue;
    const Tensor weights = model[source];
    Value& copy = copies[weights.bytes()];
    if (!copy || trained(copy)->values != weights) {
      const std::string name = free_name(source.name(), {graph});
      const TrainedWeights first{weights.bytes(), weights.clone()};
      copy = is_state(source) ? graph.state(name, source.shape(), first)
                              : graph.parameter(name, source.shape(), first, decay_of(source));
    }
    replacements.emplace_back(source, copy);
  }
  const Value input = examples_input(model.graph());
  replacements.emplace_back(input, x.shape() == input.shape() ? x : reshape(x, input.shape()));
  return copy_into(graph, values, replacements);
}

/// Renames the values of `graph` whose names `other` has too. Inputs are meant to be shared, and keep theirs.
void vacate_names(const Graph& graph, const Graph& other) {
  GraphData& data = GraphData::of(graph);
  for (const Value& value : data.nodes()) {
    if (value.is(input_op()) || !other.find(value.name())) continue;
    data.rename(value, free_name(value.name(), {graph, other}));
  }
}

}  // namespace

Value examples_input(const Graph& graph) {
  std::vector<Value> inputs = graph.inputs();
  if (const auto outputs = graph.outputs(); !outputs.empty()) {
    std::vector<Value> read = ancestors({outputs.front().second});
    std::erase_if(read, [](const Value& value) { return !value.is(input_op()); });
    if (!read.empty()) inputs = read;
  }
  for (const Value& input : inputs) {
    if (input.type().kind == Kind::real) return input;
  }
  if (inputs.empty()) fail("the model has no input to take the examples");
  return inputs.front();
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
  for (const Value& state : model.states()) values.push_back(state);
  if (loss) values.push_back(loss);

  const Value x = input_like(raw);
  Graph graph = x.graph();
  const Value features = first(x);
  // A parameter's name seeds its first values, so those are drawn before it may be renamed.
  share_weights_with_graph(Model(graph, model.options()));
  vacate_names(graph, model.graph());
  const std::vector<Value> copies = rebuild_on(features, model, values);
  for (size_t i = 0; i < outputs.size(); ++i) graph.output(outputs[i].first, copies[i]);
  if (loss) graph.loss(copies.back());
  return Model(graph, model.options());
}

void copy_shared_weights(const Model& from, const Model& to) {
  for (const auto* stored : {&from.parameters(), &from.states()}) {
    for (const Value& value : *stored) {
      if (to.graph().find(value.name())) to[value].copy_from(from[value]);
    }
  }
}

Model with_graph(const Model& model, const Graph& graph) {
  const Model copy(graph, model.options());
  copy_shared_weights(model, copy);
  copy.metadata() = model.metadata();
  return copy;
}

}  // namespace plait

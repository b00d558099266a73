#include "plait/models/roles.h"

#include <algorithm>
#include <set>

#include "plait/models/compose.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Value first_output(const Graph& graph) {
  const auto outputs = graph.outputs();
  if (outputs.empty()) fail("the model has no output");
  return outputs.front().second;
}

/// The input of the softmax, log-softmax or single sigmoid that `value` ends in, or else `value` itself.
Value before_last_softmax(Value value) {
  const Value output = value;
  while (value.op().is_view() && value.input(0).shape().count() == value.shape().count()) value = value.input(0);
  if (value.is(exp_op()) && value.input(0).is(log_softmax_op())) value = value.input(0);
  const bool squashed =
      value.is(softmax_op()) || value.is(log_softmax_op()) || (value.is(sigmoid_op()) && value.shape().count() == 1);
  return squashed ? value.input(0) : output;
}

/// The ids of the values from which the graph's outputs are computed. Scalar outputs are left out, as they are losses.
std::set<int> used_by_outputs(const Graph& graph) {
  std::vector<Value> outputs;
  for (const auto& [name, value] : graph.outputs()) {
    if (value.rank() > 0) outputs.push_back(value);
  }
  std::set<int> used;
  for (const Value& value : ancestors(outputs)) used.insert(value.id());
  return used;
}

Value flat_rows(const Value& value) { return value.rank() == 2 ? value : reshape(value, {batch, -1}); }

std::string unused_name(const Graph& graph, std::string name) {
  while (graph.find(name)) name += '_';
  return name;
}

Tensor one_hot_rows(const Tensor& labels, int64_t classes) {
  Graph graph;
  const Value encoded = one_hot(graph.labels("labels"), classes);
  return Model(graph).eval(encoded, {{"labels", labels}});
}

}  // namespace

Graph mark_classifier(const Classifier& classifier) {
  Graph graph = classifier.logits.graph();
  graph.output("logits", classifier.logits);
  graph.output("probabilities", class_probabilities(classifier.logits));
  graph.loss(classifier.loss);
  return graph;
}

Graph mark_regression(const Value& prediction, const Value& loss) {
  Graph graph = prediction.graph();
  graph.output("prediction", prediction);
  graph.loss(loss);
  return graph;
}

Graph mark_autoencoder(const Autoencoder& autoencoder, const Value& x) {
  Graph graph = x.graph();
  graph.output("codes", autoencoder.codes);
  graph.output("reconstruction", autoencoder.reconstruction);
  graph.output("error", sum(square(autoencoder.reconstruction - flatten(x)), {1}));
  if (autoencoder.loss) graph.loss(autoencoder.loss);
  return graph;
}

bool needs_labels(const Graph& graph) {
  if (!graph.loss()) return graph.find("logits") || !graph.find("codes");
  return std::ranges::count_if(ancestors({graph.loss()}), [](const Value& value) { return value.is(input_op()); }) > 1;
}

bool classifies(const Model& model) {
  const Schema schema = schema_of(model);
  if (schema.regression) return false;
  // An autoencoder's schema has the classes of its data too, so classes alone do not make a classifier.
  return (!schema.classes.empty() && needs_labels(model.graph())) || classifies(model.graph());
}

bool classifies(const Graph& graph) {
  if (graph.find("probabilities")) return true;
  // An integer input that an output reads is data, such as the indices of an embedding, and not labels.
  const std::set<int> data = used_by_outputs(graph);
  const auto is_labels = [&](const Value& input) {
    return input.type().kind == Kind::integer && !data.contains(input.id());
  };
  if (std::ranges::any_of(graph.inputs(), is_labels)) return true;
  if (graph.loss() || graph.find("prediction") || !needs_labels(graph)) return false;
  const Value output = first_output(graph);
  const int64_t width = output.shape().count();
  return output.rank() == 2 && width > 1 &&
         (before_last_softmax(output) != output || width != examples_input(graph).shape().count());
}

bool has_weight_penalty(const Graph& graph) {
  const Value loss = graph.loss();
  const std::set<int> forward = used_by_outputs(graph);
  std::vector<bool> reads_data(loss.id() + 1);
  std::vector<bool> reads_weights(loss.id() + 1);
  for (const Value& value : ancestors({loss})) {
    const int id = value.id();
    reads_data[id] = value.is(input_op());
    reads_weights[id] = value.is(parameter_op()) && is_decayed(value);
    for (const int input : value.node().inputs) {
      if (reads_data[input]) reads_data[id] = true;
      if (reads_weights[input]) reads_weights[id] = true;
    }
    if (value.rank() == 0 && reads_weights[id] && !reads_data[id] && !forward.contains(id)) return true;
  }
  return false;
}

Value logits_of(const Graph& graph) {
  if (const Value named = graph.find("logits")) return flat_rows(before_last_softmax(named));
  if (graph.loss()) {
    for (const Value& value : ancestors({graph.loss()})) {
      if (value.is(label_surprise_op())) return value.input(0);
    }
  }
  return flat_rows(before_last_softmax(first_output(graph)));
}

Value prediction_of(const Graph& graph) {
  const Value named = graph.find("prediction");
  return flat_rows(named ? named : first_output(graph));
}

Feeds feeds_for(const Graph& graph, const Examples& examples) {
  const Value x = examples_input(graph);
  Feeds feeds{{x, examples.x}};
  const std::vector<Value> inputs = graph.inputs();
  const auto other = std::ranges::find_if(inputs, [&](const Value& input) { return input != x; });
  if (other == inputs.end() || !examples.labelled()) return feeds;
  const int64_t width = other->shape().count();
  const bool wants_one_hot = other->type().kind == Kind::real && !is_real(examples.y.dtype()) && width > 1;
  feeds.emplace_back(*other, wants_one_hot ? one_hot_rows(examples.y, width) : examples.y);
  return feeds;
}

Model with_loss(const Model& model, int64_t targets) {
  Graph graph = model.graph().clone();
  if (graph.loss()) return with_graph(model, graph);
  if (!needs_labels(graph)) {
    if (!graph.find("error")) fail("the model gives only codes, and has no loss");
    graph.loss(0.5 * mean(graph["error"]));
  } else if (targets > 0) {
    const Value prediction = prediction_of(graph);
    graph.loss(squared_error(prediction, graph.input(unused_name(graph, "targets"), {batch, targets})));
  } else {
    const Value logits = logits_of(graph);
    graph.loss(cross_entropy(logits, graph.labels(unused_name(graph, "labels"))));
  }
  return with_graph(model, graph);
}

Model as_classifier(const Model& model) {
  Graph graph = model.graph().clone();
  const Value logits = logits_of(graph);
  if (!graph.find("logits")) graph.output("logits", logits);
  if (!graph.find("probabilities")) graph.output("probabilities", class_probabilities(logits));
  return with_graph(model, graph);
}

}  // namespace plait

#include "plait/models/roles.h"

#include <algorithm>

#include "plait/models/compose.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Value first_output(const Graph& graph) {
  const auto outputs = graph.outputs();
  if (outputs.empty()) fail("the model has no output");
  return outputs.front().second;
}

Value before_last_softmax(Value value) {
  const auto is = [&](std::string_view op) { return value.op().name() == op; };
  const Value output = value;
  while (value.op().is_view() && value.input(0).shape().count() == value.shape().count()) value = value.input(0);
  if (is("exp") && value.input(0).op().name() == "log_softmax") value = value.input(0);
  const bool squashed = is("softmax") || is("log_softmax") || (is("sigmoid") && value.shape().count() == 1);
  return squashed ? value.input(0) : output;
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

bool classifies(const Graph& graph) {
  const auto is_integer = [](const Value& input) { return input.type().kind == Kind::integer; };
  if (graph.find("probabilities") || std::ranges::any_of(graph.inputs(), is_integer)) return true;
  if (graph.loss() || graph.find("prediction") || !needs_labels(graph)) return false;
  const Value output = first_output(graph);
  const int64_t width = output.shape().count();
  return output.rank() == 2 && width > 1 &&
         (before_last_softmax(output) != output || width != examples_input(graph).shape().count());
}

Value logits_of(const Graph& graph) {
  if (const Value named = graph.find("logits")) return flat_rows(before_last_softmax(named));
  if (graph.loss()) {
    for (const Value& value : ancestors({graph.loss()})) {
      if (value.op().name() == "label_surprise") return value.input(0);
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

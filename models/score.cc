#include "plait/models/score.h"

#include <cmath>
#include <numeric>

#include "plait/graph/program.h"
#include "plait/models/compose.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// Each value has one number for each row. They come back as float64, so that sums over them are in one fixed order.
std::vector<Tensor> per_row(const Model& model, const std::vector<Value>& values, const Feeds& feeds,
                            int64_t batch_rows) {
  const int64_t rows = feeds.front().tensor.rows();
  const int64_t stride = batch_rows > 0 ? std::min(batch_rows, rows) : rows;
  std::vector<Tensor> results;
  results.reserve(values.size());
  while (results.size() < values.size()) results.push_back(Tensor::uninitialized({rows}, DType::float64));
  Program program(model, values);
  for (int64_t begin = 0; begin < rows; begin += stride) {
    const int64_t end = std::min(begin + stride, rows);
    Feeds part;
    for (const Feed& feed : feeds) part.emplace_back(feed.name, feed.tensor.slice(begin, end));
    const std::vector<Tensor>& outputs = program(part);
    for (size_t i = 0; i < results.size(); ++i)
      results[i].slice(begin, end).copy_from(gathered(outputs[i], model.options().execution));
  }
  return results;
}

double mean_of(const Tensor& numbers) {
  const std::span<double> all = numbers.span<double>();
  return std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
}

void count_agreement(Score& score, const Tensor& labels, const Tensor& predicted, int64_t classes) {
  score.confusion = Tensor({classes, classes}, DType::int64);
  int64_t* counts = score.confusion.data<int64_t>();
  for (int64_t row = 0; row < score.rows; ++row) {
    ++counts[labels.data<int64_t>()[row] * classes + static_cast<int64_t>(predicted.data<double>()[row])];
  }
  double all_right = 0;
  for (int64_t label = 0; label < classes; ++label) {
    const int64_t* line = counts + label * classes;
    const auto right = static_cast<double>(line[label]);
    const double rows = std::accumulate(line, line + classes, 0.0);
    score.class_accuracy.push_back(rows > 0 ? right / rows : std::nan(""));
    all_right += right;
  }
  score.accuracy = all_right / static_cast<double>(score.rows);
}

Score classification_score(const Model& model, Graph graph, const Examples& examples, int64_t batch_rows) {
  Value logits = logits_of(graph);
  if (logits.shape().fixed(1) == 1) logits = pad(logits, {0, 1}, {0, 0});
  const int64_t classes = logits.shape().fixed(1);
  const Tensor y = examples.y.to(DType::int64);
  const Value labels = graph.labels("scored labels");
  const Feeds feeds{{examples_input(graph), examples.x}, {labels, y}};
  const auto results = per_row(model, {label_surprise(logits, labels), argmax(logits)}, feeds, batch_rows);
  Score score{.rows = examples.rows(), .loss = mean_of(results[0])};
  count_agreement(score, y, results[1], classes);
  return score;
}

Score error_score(const Model& model, const Value& error, int64_t width, const Feeds& feeds, int64_t batch_rows) {
  const Tensor errors = per_row(model, {error}, feeds, batch_rows)[0];
  const double mean_error = mean_of(errors);
  return {.rows = errors.size(), .loss = mean_error / 2, .rmse = std::sqrt(mean_error / static_cast<double>(width))};
}

Score regression_score(const Model& model, Graph graph, const Examples& examples, int64_t batch_rows) {
  const Value prediction = prediction_of(graph);
  const Value targets = graph.input("scored targets", prediction.shape());
  const int64_t width = prediction.shape().count();
  if (width != examples.y.row_size()) {
    fail("the model predicts ", width, " numbers for a row, but the data has ", examples.y.row_size());
  }
  const Feeds feeds{{examples_input(graph), examples.x}, {targets, examples.y}};
  return error_score(model, sum(square(prediction - targets), {1}), width, feeds, batch_rows);
}

}  // namespace

Score score(const Model& model, const Examples& examples, int64_t batch_rows) {
  if (examples.empty()) fail("there are no rows to score");
  const Graph graph = model.graph().clone();
  if (needs_labels(graph)) {
    if (!examples.labelled()) fail("the data has no labels to score the model against");
    return is_real(examples.y.dtype()) ? regression_score(model, graph, examples, batch_rows)
                                       : classification_score(model, graph, examples, batch_rows);
  }
  const Feeds feeds{{examples_input(graph), examples.x}};
  if (graph.find("error") && graph.find("reconstruction")) {
    return error_score(model, graph["error"], graph["reconstruction"].shape().count(), feeds, batch_rows);
  }
  if (!graph.loss()) fail("the model gives only codes, so there is nothing to score");
  // Such a loss need not be a mean over the rows, so it is not cut into batches.
  return {.rows = examples.rows(), .loss = Program(model, {graph.loss()})(feeds)[0].item()};
}

}  // namespace plait

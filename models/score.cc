#include "plait/models/score.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plait/graph/program.h"
#include "plait/models/compose.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// The most elements that the model's output may have in one batch, unless the caller chooses the batch.
constexpr int64_t kMaxBatchElements = int64_t{1} << 24;

/// Evaluates `values` on the rows in batches, and hands `consume` each batch's first row and its results in float64.
/// `width` is the size of a row of the model's output.
void for_each_batch(const Model& model, const std::vector<Value>& values, int64_t width, const Feeds& feeds,
                    int64_t batch_rows, const std::function<void(int64_t, const std::vector<Tensor>&)>& consume) {
  const int64_t rows = feeds.front().tensor.rows();
  if (batch_rows <= 0) batch_rows = std::max<int64_t>(kMaxBatchElements / width, 1);
  Program program(model, values);
  for (int64_t begin = 0, end = 0; begin < rows; begin = end) {
    end = begin + std::min(batch_rows, rows - begin);
    Feeds part;
    for (const Feed& feed : feeds) part.emplace_back(feed.name, feed.tensor.slice(begin, end));
    std::vector<Tensor> results;
    for (const Tensor& output : program(part)) {
      results.push_back(gathered(output, model.options().execution).to(DType::float64));
    }
    consume(begin, results);
  }
}

/// Adds the numbers one by one, so that the total does not depend on the size of the batches.
void add_to(double& total, const Tensor& numbers) {
  for (const double number : numbers.span<double>()) total += number;
}

Score classification_score(const Model& model, Graph graph, const Examples& examples, int64_t batch_rows) {
  Value logits = logits_of(graph);
  if (logits.shape().fixed(1) == 1) logits = pad(logits, {0, 1}, {0, 0});
  const int64_t classes = logits.shape().fixed(1);
  const Tensor y = examples.y.to(DType::int64);
  const Value labels = graph.labels("scored labels");

  Score score{.rows = examples.rows(), .class_rows = std::vector<int64_t>(classes)};
  if (classes <= kMaxConfusionClasses) score.confusion = Tensor({classes, classes}, DType::int64);
  std::vector<double> right(classes);
  const auto count = [&](int64_t begin, const std::vector<Tensor>& results) {
    add_to(score.loss, results[0]);
    for (int64_t row = 0; row < results[1].size(); ++row) {
      const int64_t label = y.data<int64_t>()[begin + row];
      const auto answer = static_cast<int64_t>(results[1].data<double>()[row]);
      ++score.class_rows.at(label);
      if (answer == label) ++right[label];
      if (score.confusion.defined()) ++score.confusion.data<int64_t>()[label * classes + answer];
    }
  };
  for_each_batch(model, {label_surprise(logits, labels), argmax(logits)}, classes,
                 {{examples_input(graph), examples.x}, {labels, y}}, batch_rows, count);

  for (int64_t label = 0; label < classes; ++label) {
    const auto rows = static_cast<double>(score.class_rows[label]);
    score.class_accuracy.push_back(rows > 0 ? right[label] / rows : std::nan(""));
  }
  score.loss /= static_cast<double>(score.rows);
  score.accuracy = std::reduce(right.begin(), right.end()) / static_cast<double>(score.rows);
  return score;
}

Score squared_error_score(double total, int64_t rows, int64_t width) {
  const double mean_error = total / static_cast<double>(rows);
  return {.rows = rows, .loss = mean_error / 2, .rmse = std::sqrt(mean_error / static_cast<double>(width))};
}

/// The errors are taken in float64, outside the graph. Inside it, the targets would be rounded to the model's
/// precision, and an error that is small beside the targets would vanish.
Score regression_score(const Model& model, const Graph& graph, const Examples& examples, int64_t batch_rows) {
  const Value prediction = prediction_of(graph);
  const int64_t width = prediction.shape().count();
  if (width != examples.y.row_size()) {
    fail("the model predicts ", width, " numbers for a row, but the data has ", examples.y.row_size());
  }
  double total = 0;
  const auto add_errors = [&](int64_t begin, const std::vector<Tensor>& results) {
    const Tensor batch_targets = examples.y.slice(begin, begin + results[0].rows());
    const Tensor targets = gathered(batch_targets, model.options().execution).to(DType::float64);
    for (int64_t i = 0; i < targets.size(); ++i) {
      const double error = results[0].data<double>()[i] - targets.data<double>()[i];
      total += error * error;
    }
  };
  for_each_batch(model, {prediction}, width, {{examples_input(graph), examples.x}}, batch_rows, add_errors);
  return squared_error_score(total, examples.rows(), width);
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
    const int64_t width = graph["reconstruction"].shape().count();
    double total = 0;
    for_each_batch(model, {graph["error"]}, width, feeds, batch_rows,
                   [&](int64_t /*begin*/, const std::vector<Tensor>& errors) { add_to(total, errors[0]); });
    return squared_error_score(total, examples.rows(), width);
  }
  if (!graph.loss()) fail("the model gives only codes, so there is nothing to score");
  // Such a loss need not be a mean over the rows, so it is not cut into batches.
  return {.rows = examples.rows(), .loss = Program(model, {graph.loss()})(feeds)[0].item()};
}

}  // namespace plait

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

void keep_if_among_worst(std::vector<Mistake>& worst, Mistake mistake) {
  constexpr size_t kMaxMistakes = 12;
  if (std::isnan(mistake.error)) mistake.error = HUGE_VAL;
  if (worst.size() == kMaxMistakes && mistake.error <= worst.back().error) return;
  worst.insert(std::ranges::upper_bound(worst, mistake.error, std::ranges::greater(), &Mistake::error), mistake);
  if (worst.size() > kMaxMistakes) worst.pop_back();
}

/// The chance that a row of class 1 has a greater margin than one of class 0, given the margins of each class's rows.
double area_under_roc(std::vector<double>& negatives, std::vector<double>& positives) {
  for (std::vector<double>* margins : {&negatives, &positives}) {
    if (std::ranges::any_of(*margins, [](double margin) { return std::isnan(margin); })) return std::nan("");
    std::ranges::sort(*margins);
  }
  double wins = 0;
  size_t below = 0;
  size_t not_above = 0;
  for (const double margin : positives) {
    while (below < negatives.size() && negatives[below] < margin) ++below;
    while (not_above < negatives.size() && negatives[not_above] <= margin) ++not_above;
    wins += static_cast<double>(below + not_above) / 2;
  }
  return wins / static_cast<double>(negatives.size()) / static_cast<double>(positives.size());
}

/// Counts a classifier's answers.
class ClassTally {
 public:
  explicit ClassTally(int64_t classes) : rows_(classes), answers_(classes), right_(classes) {}

  void add(int64_t label, int64_t answer) {
    ++rows_.at(label);
    ++answers_.at(answer);
    if (answer == label) ++right_[label];
  }

  void fill_in(Score& score) const {
    double precisions = 0;
    double recalls = 0;
    double f1s = 0;
    double present = 0;
    for (size_t label = 0; label < rows_.size(); ++label) {
      const auto rows = static_cast<double>(rows_[label]);
      const bool is_present = rows + answers_[label] > 0;
      score.class_accuracy.push_back(rows > 0 ? right_[label] / rows : std::nan(""));
      score.class_precision.push_back(is_present ? right_[label] / std::max(answers_[label], 1.0) : std::nan(""));
      score.class_f1.push_back(is_present ? 2 * right_[label] / (rows + answers_[label]) : std::nan(""));
      if (!is_present) continue;
      ++present;
      precisions += score.class_precision.back();
      recalls += right_[label] / std::max(rows, 1.0);
      f1s += score.class_f1.back();
    }
    score.class_rows = rows_;
    score.accuracy = std::reduce(right_.begin(), right_.end()) / static_cast<double>(score.rows);
    score.precision = precisions / present;
    score.recall = recalls / present;
    score.f1 = f1s / present;
  }

 private:
  std::vector<int64_t> rows_;
  std::vector<double> answers_;
  std::vector<double> right_;
};

Score classification_score(const Model& model, Graph graph, const Examples& examples, int64_t batch_rows) {
  Value logits = logits_of(graph);
  if (logits.shape().fixed(1) == 1) logits = pad(logits, {0, 1}, {0, 0});
  const int64_t classes = logits.shape().fixed(1);
  const Tensor y = examples.y.to(DType::int64);
  const Value labels = graph.labels("scored labels");
  std::vector<Value> values{label_surprise(logits, labels), argmax(logits)};
  // The rows are ranked by their logits, since probabilities near 1 would round to ties.
  if (classes == 2) values.push_back(logits);

  Score score{.rows = examples.rows()};
  if (classes <= kMaxConfusionClasses) score.confusion = Tensor({classes, classes}, DType::int64);
  ClassTally tally(classes);
  std::vector<double> negatives;
  std::vector<double> positives;
  const auto count = [&](int64_t begin, const std::vector<Tensor>& results) {
    add_to(score.loss, results[0]);
    for (int64_t row = 0; row < results[1].size(); ++row) {
      const int64_t label = y.data<int64_t>()[begin + row];
      const auto answer = static_cast<int64_t>(results[1].data<double>()[row]);
      tally.add(label, answer);
      if (score.confusion.defined()) ++score.confusion.data<int64_t>()[label * classes + answer];
      if (answer != label) {
        keep_if_among_worst(score.mistakes, {begin + row, results[0].data<double>()[row], static_cast<double>(label),
                                             static_cast<double>(answer)});
      }
      if (classes != 2) continue;
      const double* const pair = results[2].data<double>() + 2 * row;
      (label == 0 ? negatives : positives).push_back(pair[1] - pair[0]);
    }
  };
  for_each_batch(model, values, classes, {{examples_input(graph), examples.x}, {labels, y}}, batch_rows, count);

  tally.fill_in(score);
  score.loss /= static_cast<double>(score.rows);
  if (!negatives.empty() && !positives.empty()) score.auc = area_under_roc(negatives, positives);
  return score;
}

Score squared_error_score(double total, int64_t rows, int64_t width) {
  const double mean_error = total / static_cast<double>(rows);
  return {.rows = rows, .loss = mean_error / 2, .rmse = std::sqrt(mean_error / static_cast<double>(width))};
}

/// Sums a regression's errors. They are taken in float64, outside the graph. Inside it, the targets would be rounded
/// to the model's precision, and an error that is small beside the targets would vanish.
class ErrorTally {
 public:
  explicit ErrorTally(int64_t width) : targets_(width) {}

  void add_row(const double* answers, const double* truths) {
    Mistake largest{.row = rows_++};
    for (int64_t i = 0; i < std::ssize(targets_); ++i) {
      const double error = std::abs(answers[i] - truths[i]);
      absolute_ += error;
      squared_ += error * error;
      if (!(error <= largest.error)) largest = {largest.row, error, truths[i], answers[i], i};
      // Welford's update keeps the digits of a variance that is small beside the mean.
      Target& target = targets_[i];
      const double deviation = truths[i] - target.mean;
      target.mean += deviation / static_cast<double>(rows_);
      target.squared_deviation += deviation * (truths[i] - target.mean);
      target.squared_error += error * error;
    }
    if (largest.error != 0) keep_if_among_worst(mistakes_, largest);
  }

  Score score() const {
    const auto width = static_cast<double>(targets_.size());
    double explained = 0;
    for (const Target& target : targets_) {
      if (target.squared_deviation > 0) {
        explained += 1 - target.squared_error / target.squared_deviation;
      } else if (target.squared_error == 0) {
        explained += 1;
      }
    }
    Score score = squared_error_score(squared_, rows_, std::ssize(targets_));
    score.mae = absolute_ / static_cast<double>(rows_) / width;
    score.r2 = explained / width;
    score.mistakes = mistakes_;
    return score;
  }

 private:
  struct Target {
    double mean = 0;
    double squared_deviation = 0;
    double squared_error = 0;
  };

  std::vector<Target> targets_;
  std::vector<Mistake> mistakes_;
  int64_t rows_ = 0;
  double absolute_ = 0;
  double squared_ = 0;
};

Score regression_score(const Model& model, const Graph& graph, const Examples& examples, int64_t batch_rows) {
  const Value prediction = prediction_of(graph);
  const int64_t width = prediction.shape().count();
  if (width != examples.y.row_size()) {
    fail("the model predicts ", width, " numbers for a row, but the data has ", examples.y.row_size());
  }
  ErrorTally tally(width);
  const auto add_errors = [&](int64_t begin, const std::vector<Tensor>& results) {
    const Tensor batch_targets = examples.y.slice(begin, begin + results[0].rows());
    const Tensor targets = gathered(batch_targets, model.options().execution).to(DType::float64);
    for (int64_t i = 0; i < targets.size(); i += width) {
      tally.add_row(results[0].data<double>() + i, targets.data<double>() + i);
    }
  };
  for_each_batch(model, {prediction}, width, {{examples_input(graph), examples.x}}, batch_rows, add_errors);
  return tally.score();
}

Score commonest_class_score(const Schema& schema, const Tensor& labels) {
  const std::span<const int64_t> all = labels.span<int64_t>();
  const auto recorded = std::ranges::find(schema.classes, schema.baseline.commonest);
  const int64_t answer = recorded == schema.classes.end() ? commonest_label(all) : recorded - schema.classes.begin();
  ClassTally tally(std::max(std::ranges::max(all), answer) + 1);
  for (const int64_t label : all) tally.add(label, answer);
  Score score{.rows = labels.rows()};
  tally.fill_in(score);
  score.auc = 0.5;
  return score;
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

Score baseline_score(const Schema& schema, const Tensor& labels) {
  if (!labels.defined() || labels.size() == 0) fail("there are no labels to score a baseline against");
  if (!is_real(labels.dtype())) return commonest_class_score(schema, labels.to(DType::int64));
  const int64_t width = labels.row_size();
  const std::vector<double> means =
      std::ssize(schema.baseline.means) == width ? schema.baseline.means : mean_targets(labels);
  const Tensor targets = labels.to(DType::float64);
  ErrorTally tally(width);
  for (int64_t i = 0; i < targets.size(); i += width) tally.add_row(means.data(), targets.data<double>() + i);
  return tally.score();
}

bool beats(const Score& score, const Score& baseline) {
  constexpr double kRounding = 1e-6;
  if (score.accuracy) return *score.accuracy > baseline.accuracy.value();
  return score.rmse.value() < (1 - kRounding) * baseline.rmse.value();
}

}  // namespace plait

#include "plait/models/steps.h"
#include "plait/models/support/linear_algebra.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Graph least_squares_graph(const Value& x, int64_t targets) {
  const Value y = dense(x, "output", targets);
  return mark_regression(y, squared_error(y, x.graph().input("targets", y.shape())));
}

/// The same model with the weights that solve the normal equations.
Model closed_form_fit(const Model& model, const Examples& rows) {
  const Model exact = model.clone({.precision = DType::float64, .execution = model.options().execution});
  const Graph graph = model.graph().clone();
  const Value with_ones = pad(flatten(graph["x"]), {0, 0}, {0, 1}, 1);
  const auto sums = exact.eval(
      {matmul(with_ones, with_ones, {.transpose_a = true}), matmul(with_ones, graph["targets"], {.transpose_a = true})},
      feeds_for(graph, rows));
  const Tensor solution = solve_ridge(sums[0], 0, sums[1]);
  exact["output.weights"].copy_from(solution.slice(0, solution.rows() - 1));
  exact["output.bias"].copy_from(solution.slice(solution.rows() - 1, solution.rows()));
  return exact;
}

Dataset with_training_rows(Context& context, const Dataset& data) {
  if (!data.test.empty()) return data;
  const int64_t rows = data.train.rows();
  context.prefer("train-rows", std::max<int64_t>(rows * 400 / 506, 1));
  context.limit("train-rows", rows - 1, "a row must be left to test on");
  const int64_t held = rows - context.integer("train-rows");
  const Dataset cut = hold_out(data, static_cast<double>(held) / static_cast<double>(rows), context.session().seed);
  context.note(cut.notes.back());
  return cut;
}

Model run_linear_regression(Context& context) {
  const Split data = context.split(with_training_rows(context, context.data()));
  const Graph graph = least_squares_graph(input_like(data.train.x), data.train.y.row_size());
  const Model model = train_lbfgs(context, "regression", graph, data);
  report_scores(context, model, data);
  context.metric("closed_form_rmse", score(closed_form_fit(model, data.train), data.train).rmse.value());

  const Tensor predictions = context.gathered(model.eval(graph["prediction"], {{"x", data.test.x}}));
  Series pairs{.name = "test rows", .joined = false};
  for (int64_t i = 0; i < predictions.size(); ++i) {
    pairs.x.push_back(data.test.y.at(i));
    pairs.y.push_back(predictions.at(i));
  }
  context.picture({"predictions", "Predictions against the truth", Plot{"target", "prediction", {pairs}, true}});
  return data.for_raw_examples(model);
}

const RegisteredRecipe kLinearRegression({
    .name = "linear-regression",
    .summary = "Least squares on a table, checked against the closed form",
    .data = DataKind::regression,
    .options = {count_option("train-rows", 400,
                             "The shuffled rows to train on, if there is no test data. Unless given, 400 of each 506"),
                iterations_option(200)},
    .run = run_linear_regression,
    .problems = [](uint64_t seed) { return std::vector{random_problem(least_squares_graph(input_of({5}), 1), seed)}; },
    .spreads = true,
});

}  // namespace
}  // namespace plait

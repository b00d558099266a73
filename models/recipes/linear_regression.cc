#include "plait/models/steps.h"
#include "plait/models/support/linear_algebra.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Graph least_squares_graph(const Value& x, int64_t targets) {
  const Value y = dense(x, "output", targets);
  return mark_regression(y, squared_error(y, x.graph().input("targets", y.shape())));
}

/// The closed form takes time that is cubic in the smaller of the numbers of rows and columns, so it has a limit.
constexpr int64_t kMaxEquations = 1000;

Value with_ones(const Value& x) { return pad(flatten(x), {0, 0}, {0, 1}, 1); }

/// Solves least squares exactly, for the weights with the bias as their last row. With X as the rows and a column of
/// ones, it solves XᵀX·W = XᵀY. If there are fewer rows than columns, it solves the smaller system XXᵀ·A = Y instead,
/// and W is XᵀA.
Tensor closed_form_weights(const Examples& rows, const Execution& execution) {
  const bool wide = rows.rows() <= rows.x.row_size();
  const Tensor data = wide ? gathered(rows.x, execution) : rows.x;
  const Value x = input_like(data);
  const Value y = x.graph().input("y", Shape::batch_like(rows.y));
  const Value design = with_ones(x);
  const Value design_times_y = matmul(design, y, {.transpose_a = true});
  const Model exact(x.graph(), {.precision = DType::float64, .execution = execution});
  if (!wide) {
    const auto sums =
        exact.eval({matmul(design, design, {.transpose_a = true}), design_times_y}, {{x, data}, {y, rows.y}});
    return solve_ridge(sums[0], 0, sums[1]);
  }
  const Tensor gram =
      exact.eval(matmul(design, with_ones(x.graph().constant(data)), {.transpose_b = true}), {{x, data}});
  return exact.eval(design_times_y, {{x, data}, {y, solve_ridge(gram, 0, rows.y)}});
}

void report_closed_form(Context& context, const Examples& rows) {
  if (std::min(rows.rows(), rows.x.row_size()) > kMaxEquations) {
    return context.note(
        text("The closed form is left out, since there are more than ", kMaxEquations, " of both rows and columns."));
  }
  const Tensor solution = closed_form_weights(rows, context.session().execution);
  const Model exact(least_squares_graph(input_like(rows.x), rows.y.row_size()),
                    {.precision = DType::float64, .execution = context.session().execution});
  exact["output.weights"].copy_from(solution.slice(0, solution.rows() - 1));
  exact["output.bias"].copy_from(solution.slice(solution.rows() - 1, solution.rows()));
  context.metric("closed_form_rmse", score(exact, rows).rmse.value());
}

void show_predictions(Context& context, const Model& model, const Examples& rows) {
  const Tensor predictions = context.gathered(model.eval(model.graph()["prediction"], {{"x", rows.x}}));
  Series pairs{.name = "test rows", .joined = false};
  for (int64_t i = 0; i < predictions.size(); ++i) {
    pairs.x.push_back(rows.y.at(i));
    pairs.y.push_back(predictions.at(i));
  }
  context.picture({"predictions", "Predictions against the truth", Plot{"target", "prediction", {pairs}, true}});
}

Dataset with_training_rows(Context& context, const Dataset& data) {
  if (!data.test.empty()) return data;
  const int64_t rows = data.train.rows();
  context.prefer("train-rows", std::max<int64_t>(rows * 400 / 506, 1));
  context.limit("train-rows", rows - 1, "a row must be left to test on");
  const int64_t held = rows - context.integer("train-rows");
  const Dataset cut = with_test_part(data, context.session().seed, context.session().execution,
                                     static_cast<double>(held) / static_cast<double>(rows));
  context.note(cut.notes.back());
  return cut;
}

Model run_linear_regression(Context& context) {
  const Split data = context.split(with_training_rows(context, context.data()));
  const Value x = input_like(data.train.x);
  const Tensor& targets = data.train.y;
  // Readers give float64 targets when their offset is large beside their spread. The offset would then swamp the loss.
  const Graph graph = targets.dtype() == DType::float64 ? regression_graph(dense(x, "output", targets.row_size()),
                                                                           targets, context.session().execution)
                                                        : least_squares_graph(x, targets.row_size());
  const Model model = train_lbfgs(context, "regression", graph, data);
  report_scores(context, model, data);
  context.report([=, &context] {
    report_closed_form(context, data.train);
    show_predictions(context, model, data.test);
  });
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

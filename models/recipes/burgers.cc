// A physics-informed network (Raissi, Perdikaris and Karniadakis, 2019) solves u_t + u·u_x = ν·u_xx. It learns from the
// equation and its conditions alone. The data is the exact solution, which only scores it.

#include <cmath>
#include <numbers>

#include "plait/graph/autodiff.h"
#include "plait/models/generated/synthetic.h"
#include "plait/models/layers.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// Points (x, t) at t = 0, then as many on the two walls, with the solution there.
Examples burgers_conditions(int64_t count, Random random) {
  Examples known{Tensor({2 * count, 2}, DType::float64), Tensor({2 * count, 1}, DType::float64)};
  for (int64_t i = 0; i < count; ++i) {
    const double x = 2 * random.uniform(i) - 1;
    known.x.set(2 * i, x);
    known.y.set(i, -std::sin(std::numbers::pi * x));
    known.x.set(2 * (count + i), i % 2 == 0 ? -1 : 1);
    known.x.set(2 * (count + i) + 1, random.uniform(count + i));
  }
  return known;
}

Tensor inner_points(int64_t count, Random random) {
  Tensor points({count, 2}, DType::float64);
  for (int64_t i = 0; i < points.size(); ++i) points.set(i, i % 2 == 0 ? 2 * random.uniform(i) - 1 : random.uniform(i));
  return points;
}

/// A linear layer whose weights start normal, with Glorot's variance.
Value glorot_normal_layer(const Value& x, const std::string& name, int64_t units) {
  const double deviation = std::sqrt(2 / static_cast<double>(x.shape().fixed(1) + units));
  return linear(x, name, units, {.weights = init::normal(deviation)});
}

Graph burgers_graph(int64_t layers, int64_t units, const Examples& conditions) {
  const Value points = input_of({2});
  Graph graph = points.graph();
  const auto solution = shared_layer([&](const Value& at) {
    // This brings t to [-1, 1], where x lies already.
    Value h = at * graph.constant(Tensor::of<double>({2}, {1, 2})) - graph.constant(Tensor::of<double>({2}, {0, 1}));
    for (int64_t layer = 1; layer <= layers; ++layer) h = tanh(glorot_normal_layer(h, text("hidden", layer), units));
    return glorot_normal_layer(h, "output", 1);
  });

  const auto derivative = [&](const Value& of, double along_x, double along_t) {
    return jvp(of, points, graph.constant(Tensor::of<double>({2}, {along_x, along_t})));
  };
  const Value u = solution(points);
  const Value u_x = derivative(u, 1, 0);
  const Value u_xx = derivative(u_x, 1, 0);
  const Value u_t = derivative(u, 0, 1);
  const Value residual = u_t + u * u_x - kBurgersViscosity * u_xx;
  const Value misfit = solution(graph.constant(conditions.x)) - graph.constant(conditions.y);
  return mark_regression(u, mean(square(residual)) + mean(square(misfit)));
}

/// The solution along x at three times. `found` and `exact` are [places, times], and `points` has their coordinates.
Plot burgers_profiles(const Tensor& points, const Tensor& found, const Tensor& exact) {
  Plot plot{.x_label = "x", .y_label = "u"};
  const int64_t times = found.dim(1);
  for (const int64_t time : {times / 4, times / 2, 3 * times / 4}) {
    Series ours{.name = text("t = ", points.at(2 * time + 1))};
    Series truth{.name = ours.name + ", exact"};
    for (int64_t i = time; i < found.size(); i += times) {
      ours.x.push_back(points.at(2 * i));
      ours.y.push_back(found.at(i));
      truth.y.push_back(exact.at(i));
    }
    truth.x = ours.x;
    plot.series.insert(plot.series.end(), {truth, ours});
  }
  return plot;
}

void report_against_exact(Context& context, const Model& model, const Examples& exact) {
  const Tensor found = model.eval(model.graph()["prediction"], {{"x", exact.x}});
  const Tensor errors(found.dims());
  double squared_errors = 0;
  double squared_values = 0;
  for (int64_t i = 0; i < found.size(); ++i) {
    const double error = found.at(i) - exact.y.at(i);
    errors.set(i, error);
    squared_errors += error * error;
    squared_values += std::pow(exact.y.at(i), 2);
  }
  context.metric("relative_error", std::sqrt(squared_errors / squared_values));

  int64_t times = 1;
  while (times < exact.rows() && exact.x.at(2 * times) == exact.x.at(0)) ++times;
  if (exact.rows() % times != 0) return;
  const Dims grid{exact.rows() / times, times};
  context.picture({"solution", "The network's solution. Time runs to the right, and x downwards",
                   Heatmap{found.to(DType::float32).reshaped(grid)}});
  context.picture({"error", "That solution less the exact one", Heatmap{errors.reshaped(grid)}});
  context.picture(
      {"profiles", "Both solutions at three times", burgers_profiles(exact.x, found.reshaped(grid), exact.y)});
}

Model run_burgers(Context& context) {
  const Tensor points = inner_points(context.integer("points"), context.random("inner points"));
  const Split data = context.split_without_test({.name = "the inner points",
                                                 .form = Form::table,
                                                 .train = {spread(points, context.session().execution)},
                                                 .columns = {"x", "t"},
                                                 .scale = {.pixel_max = 1}});
  const Examples conditions = burgers_conditions(context.integer("edge-points"), context.random("edge points"));
  ModelOptions options = context.model_options();
  options.precision = DType::float64;
  const Model model(burgers_graph(depth_of(context, "layers"), context.integer("hidden"), conditions), options);
  context.fit("training", model, data,
              Lbfgs{.iterations = context.integer("iterations"), .history = context.integer("history")});
  if (!data.validation.empty()) context.metric("validation_loss", score(model, data.validation).loss);
  context.report([&context, model] { report_against_exact(context, model, context.data().scored()); });
  return data.for_raw_examples(model);
}

const RegisteredRecipe kBurgers({
    .name = "burgers",
    .summary = "A network solves Burgers' equation from the equation alone, by L-BFGS",
    .data = DataKind::solution,
    .options = {count_option("layers", 8, "Hidden layers"), count_option("hidden", 20, "The tanh units of each layer"),
                count_option("points", 10'000, "Random points at which the equation must hold", 2),
                count_option("edge-points", 100, "Random points at t = 0, and as many on the walls"),
                iterations_option(4000), count_option("history", 50, "The past steps that L-BFGS keeps")},
    .run = run_burgers,
    .problems =
        [](uint64_t seed) {
          return std::vector{random_problem(burgers_graph(2, 4, burgers_conditions(3, Random(seed))), seed)};
        },
    .spreads = true,
});

}  // namespace
}  // namespace plait

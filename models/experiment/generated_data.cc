#include "plait/models/experiment/recipe.h"
#include "plait/models/generated/synthetic.h"

namespace plait {
namespace {

Dataset burgers_by_quadrature() {
  const Tensor x({256}, DType::float64);
  const Tensor t({100}, DType::float64);
  const Tensor u({x.size(), t.size()}, DType::float64);
  for (int i = 0; i < x.size(); ++i) x.set(i, 2 * i / 255.0 - 1);
  for (int i = 0; i < t.size(); ++i) t.set(i, i / 100.0);
  for (int i = 0; i < u.size(); ++i) u.set(i, burgers_solution(x.at(i / t.size()), t.at(i % t.size())));
  return solution_on_grid("the solution of Burgers' equation by quadrature", x, t, u);
}

}  // namespace

std::optional<Dataset> generated_data(DataKind kind, uint64_t seed) {
  const Random random = Random(seed).fork("generated data");
  switch (kind) {
    case DataKind::scenes:
      return Dataset{
          .name = "generated dead-leaves images", .form = Form::images, .train = {dead_leaves(10, 512, random)}};
    case DataKind::points:
      return Dataset{.name = "generated points", .form = Form::table, .train = {tilted_points(45, random)}};
    case DataKind::regression:
      return Dataset{.name = "a generated table", .form = Form::table, .train = noisy_linear_table(506, 13, random)};
    case DataKind::solution:
      return burgers_by_quadrature();
    default:
      return std::nullopt;
  }
}

}  // namespace plait

#include "plait/models/experiment/recipe.h"
#include "plait/models/generated/synthetic.h"

namespace plait {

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
    default:
      return std::nullopt;
  }
}

}  // namespace plait

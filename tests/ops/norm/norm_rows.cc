#include <cmath>

#include "tests/ops/table.h"

namespace plait {
namespace {

/// The mean of `x` over the axes where `kept` has a 1.
Array mean_over(const Array& x, const Dims& kept) {
  const double share = static_cast<double>(element_count(kept)) / static_cast<double>(x.elements.size());
  return map_elements({add_up_to(x, kept)}, [=](const double* sum) { return *sum * share; });
}

Array over_root_mean_square(const Array& x, const Dims& kept, double epsilon) {
  const Array squares = map_elements({x}, [](const double* v) { return v[0] * v[0]; });
  return map_elements({x, mean_over(squares, kept)}, [=](const double* v) { return v[0] / std::sqrt(v[1] + epsilon); });
}

Array standardized(const Array& x, const Dims& kept, double epsilon = 1e-5) {
  const Array centred = map_elements({x, mean_over(x, kept)}, [](const double* v) { return v[0] - v[1]; });
  return over_root_mean_square(centred, kept, epsilon);
}

Array scaled_and_shifted(const Array& x, const Array& scale, const Array& shift) {
  return map_elements({x, scale, shift}, [](const double* v) { return v[0] * v[1] + v[2]; });
}

/// The table expects what inference gives, and checks the gradients of training. The builder's test has the rest.
Row batch_norm_row(const std::string& variant, const Shape& shape) {
  const Shape channels{shape.back()};
  return {"batch_norm",
          variant,
          {reals(shape), reals(channels), reals(channels)},
          [=](const Values& x) {
            const Value running_mean = x[0].graph().state("mean", channels, init::constant(0.5));
            return batch_norm(x[0], x[1], x[2], running_mean,
                              x[0].graph().state("variance", channels, init::constant(3)), {.epsilon = 1}) *
                   x[0];
          },
          [](const Arrays& x) {
            return map_elements(x, [](const double* v) { return ((v[0] - 0.5) / 2 * v[1] + v[2]) * v[0]; });
          }};
}

Row group_norm_row(const std::string& variant, const Shape& shape, int64_t groups) {
  const int64_t channels = shape.back().factor;
  return {"group_norm",
          variant,
          {reals(shape), reals({channels}), reals({channels})},
          [=](const Values& x) { return group_norm(x[0], x[1], x[2], groups); },
          [=](const Arrays& x) {
            const Array grouped = x[0].reshaped({7, shape.count() / channels, groups, channels / groups});
            return scaled_and_shifted(standardized(grouped, {7, 1, groups, 1}).reshaped(x[0].dims), x[1], x[2]);
          }};
}

void add_state_rows(Table& table) {
  table.push_back({"if_training",
                   "",
                   {reals({batch, 3}), reals({3})},
                   [](const Values& x) { return if_training(sigmoid(x[0] * x[1]), x[1]) * x[0]; },
                   [](const Arrays& x) { return map_elements(x, [](const double* v) { return v[0] * v[1]; }); }});
  table.push_back({"update",
                   "",
                   {reals({3})},
                   [](const Values& x) {
                     Graph graph = x[0].graph();
                     graph.update(graph.state("state", {3}, init::zeros), square(x[0]), {.rate = 0.5});
                     return graph.updates().back();
                   },
                   [](const Arrays& x) { return map_elements(x, [](const double* v) { return v[0] * v[0]; }); }});
}

}  // namespace

void add_norm_rows(Table& table) {
  add_state_rows(table);
  add_batch_norm_rows(table);
  table.push_back({"standardize",
                   "over_rows",
                   {reals({batch, 3, 4})},
                   [](const Values& x) {
                     return standardize(x[0], {0, -1}, 0.5);
                   },
                   [](const Arrays& x) {
                     return standardized(x[0], {1, 3, 1}, 0.5);
                   }});
  table.push_back(batch_norm_row("of_rows", {batch, 5}));
  table.push_back(batch_norm_row("of_images", {batch, 2, 3, 4}));
  for (const Dims& features : {Dims{5}, Dims{3, 5}}) {
    const std::string variant = text("over_", features.size(), "_axes");
    const Dims kept{7, features.size() == 1 ? 3 : 1, 1};
    table.push_back({"layer_norm",
                     variant,
                     {reals({batch, 3, 5}), reals(Shape(features)), reals(Shape(features))},
                     [](const Values& x) { return layer_norm(x[0], x[1], x[2]); },
                     [=](const Arrays& x) { return scaled_and_shifted(standardized(x[0], kept), x[1], x[2]); }});
  }
  table.push_back(group_norm_row("of_rows", {batch, 12}, 2));
  table.push_back(group_norm_row("of_images", {batch, 2, 3, 6}, 3));
  // An example's rows straddle the kernel's blocks, or each is an example of its own.
  table.push_back({"layer_norm_backward",
                   "",
                   {reals({batch, 5, 19}), reals({19}), reals({19})},
                   [](const Values& x) { return layer_norm(x[0], x[1], x[2]); },
                   [](const Arrays& x) {
                     return scaled_and_shifted(standardized(x[0], {7, 5, 1}), x[1], x[2]);
                   }});
  table.push_back({"rms_norm_backward",
                   "",
                   {reals({batch, 33}), reals({33})},
                   [](const Values& x) { return rms_norm(x[0], x[1], 0); },
                   [](const Arrays& x) {
                     return scaled_and_shifted(over_root_mean_square(x[0], {7, 1}, 0), x[1], Array({1}));
                   }});
  table.push_back({"rms_norm",
                   "",
                   {reals({batch, 3, 5}), reals({5})},
                   [](const Values& x) { return rms_norm(x[0], x[1], 0.25); },
                   [](const Arrays& x) {
                     return scaled_and_shifted(over_root_mean_square(x[0], {7, 3, 1}, 0.25), x[1], Array({1}));
                   }});
}

}  // namespace plait

#include <functional>

#include "plait/graph/autodiff.h"
#include "plait/graph/planner/plan.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"
#include "tests/thread_workers.h"

namespace plait {
namespace {

class BatchNormRules : public testing::Test {
 protected:
  Value normalized(const Value& maps) {
    const std::string name = text("n", graph.size());
    const Shape channels{maps.shape().back()};
    const Value scale = graph.parameter(name + ".scale", channels, init::normal(3));
    const Value shift = graph.parameter(name + ".shift", channels, init::normal(1));
    const Value mean = graph.state(name + ".mean", channels, init::normal(1));
    return batch_norm(maps, scale, shift, mean, graph.state(name + ".variance", channels, init::constant(2)));
  }

  Value mixed(const Value& maps) {
    return conv2d(maps, graph.parameter(text("w", graph.size()), {1, 1, 6, 6}, init::normal(0.5)));
  }

  /// Checks `y` and the gradients against the graph as it was built, and returns the plan for training.
  Plan checked_plan(const Value& y) {
    std::vector<Value> outputs = grad(sum(sin(y)), graph.parameters());
    outputs.push_back(y);
    const Feeds feeds{{x, uniform_tensor({11, 4, 5, 6}, Random(1))}};
    for (const bool training : {false, true}) {
      const auto run = [&](const Execution& execution) {
        const Model model(graph, {.precision = DType::float64, .execution = execution});
        return Program(model, outputs, {.training = training})(feeds);
      };
      EXPECT_TRUE(agree(run({.threads = 2, .tile_rows = 2}), run({.plain = true}), 1e-11)) << training;
    }
    outputs.pop_back();
    return make_plan(outputs, 0, {.batch = 11, .training = true}, {});
  }

  static int64_t maps_computed(const Plan& plan, std::string_view op) {
    return std::ranges::count_if(
        plan.tasks, [&](const Task& task) { return task.node.op().name() == op && task.node.shape().has_rows(); });
  }

  static int64_t maps_held(const Plan& plan) {
    return std::ranges::count_if(
        plan.slots, [](const Slot& slot) { return slot.home == Slot::Home::shared && slot.row_bytes > 0; });
  }

  Graph graph;
  Value x = graph.input("x", {batch, 4, 5, 6});
};

TEST_F(BatchNormRules, LeaveNoElementwisePassAroundAReluOrAClip) {
  const Plan plan = checked_plan(mixed(clip(normalized(mixed(relu(normalized(mixed(x))))), -0.5, 2)));
  for (const char* op : {"subtract", "add", "square", "relu", "relu_backward", "maximum", "minimum", "where"}) {
    EXPECT_EQ(maps_computed(plan, op), 0) << op;
  }
  EXPECT_EQ(maps_computed(plan, "batch_norm_backward"), 2);
  // Each layer holds its convolution's maps and their gradient, and computes its activation again.
  EXPECT_EQ(maps_held(plan), 4);
}

TEST_F(BatchNormRules, AddAResidualBeforeTheActivation) {
  const Value h = relu(normalized(mixed(x)));
  const Plan plan = checked_plan(relu(normalized(mixed(h)) + h));
  EXPECT_EQ(maps_computed(plan, "relu"), 0);
  EXPECT_EQ(maps_computed(plan, "batch_norm_backward"), 2);
}

TEST_F(BatchNormRules, KeepTheValuesOfOtherActivationsAndLimits) {
  const std::vector<std::function<Value(const Value&)>> activations{
      [](const Value& y) { return silu(y); },
      [](const Value& y) { return leaky_relu(y); },
      [](const Value& y) { return maximum(y, 0.25); },
      [](const Value& y) { return minimum(y, 0.25); },
      [](const Value& y) { return clip(y, 1, -1) + y; },
      [](const Value& y) { return maximum(minimum(y, -1), 1) * y; },
      [](const Value& y) { return clip(relu(y), -1, 1); },
      [](const Value& y) { return clip(y + square(y), 0, 1); },
      [](const Value& y) {
        return relu(y) * mean(max_pool(relu(y), 2), {1, 2}, true);
      }};
  Value total = x;
  for (const auto& activate : activations) total = total + activate(normalized(mixed(x)));
  EXPECT_EQ(maps_computed(checked_plan(total), "batch_norm_backward"), std::ssize(activations));
}

TEST_F(BatchNormRules, MergeTheMomentsOfRanksWithUnevenAndEmptyShares) {
  std::vector<Value> outputs{sum(sin(relu(normalized(mixed(x)))))};
  outputs.push_back(grad(outputs[0], graph.parameters().front()));
  for (const int64_t rows : {2, 7}) {
    const Tensor data = uniform_tensor({rows, 4, 5, 6}, Random(1), 3, 5);
    const auto run = [&](const Execution& execution) {
      const Model model(graph, {.precision = DType::float64, .execution = execution});
      return Program(model, outputs, {.training = true})({{x, spread(data, execution)}});
    };
    const std::vector<Tensor> alone = run({.plain = true});
    ThreadWorkers::run(3, {.threads = 2, .tile_rows = 1},
                       [&](const Execution& execution) { EXPECT_TRUE(agree(run(execution), alone, 1e-11)) << rows; });
  }
}

TEST(BatchMoments, StayAccurateWhenTheFirstPositionsAreOutliers) {
  for (const DType precision : {DType::float32, DType::float64}) {
    const double centre = precision == DType::float32 ? 1e6 : 1e14;
    Graph graph;
    const Value x = graph.input("x", {batch, 700, 5});
    const Value y = batch_norm(x, graph.constant(Tensor::full({5}, 1)), graph.constant(Tensor({5})),
                               graph.state("mean", {5}, init::zeros), graph.state("variance", {5}, init::zeros));
    const Tensor small = uniform_tensor({6, 700, 5}, Random(1));
    const Tensor large(small.dims(), precision);
    for (int64_t i = 0; i < small.size(); ++i) {
      large.set(i, centre + small.at(i) + (i < 5 ? 50 : 0));
      small.set(i, large.at(i) - centre);
    }
    const auto run = [&](const ModelOptions& options, const Tensor& feed) {
      return Program(Model(graph, options), {y}, {.training = true})({{x, feed}});
    };
    EXPECT_TRUE(agree(run({.precision = precision, .execution = {.threads = 3, .tile_rows = 1}}, large),
                      run({.precision = DType::float64, .execution = {.plain = true}}, small),
                      precision == DType::float32 ? 5e-7 : 1e-14));
  }
}

}  // namespace
}  // namespace plait

#include <cmath>
#include <sstream>

#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/graph/runtime/profile.h"
#include "plait/models/compose.h"
#include "plait/models/layers.h"
#include "plait/ops/ops.h"
#include "plait/optim/minimize.h"
#include "tests/checks.h"

namespace plait {
namespace {

struct ChannelStatistics {
  ChannelStatistics(const Tensor& x, int64_t channel) : count(static_cast<double>(x.size()) / 3) {
    for (int64_t i = channel; i < x.size(); i += 3) mean += x.at(i) / count;
    for (int64_t i = channel; i < x.size(); i += 3) variance += std::pow(x.at(i) - mean, 2) / count;
  }

  double count;
  double mean = 0;
  double variance = 0;
};

TEST(BatchNorm, TrainsOnTheBatchAndKeepsRunningStatistics) {
  for (const double centre : {0.0, 1e4}) {
    Graph graph;
    const Value y = batch_norm(graph.input("x", {batch, 5, 3}), "n");
    const Model model(graph, {.execution = {.threads = 2, .tile_rows = 4}});
    const Tensor x = uniform_tensor({21, 5, 3}, Random(1), centre - 2, centre + 2);
    Program program(model, {y}, {.training = true, .updates = graph.updates()});
    const Tensor result = program({{"x", x}})[0];
    program.commit();
    for (int64_t channel = 0; channel < 3; ++channel) {
      const auto [count, mean, variance] = ChannelStatistics(x, channel);
      for (int64_t i = channel; i < x.size(); i += 3) {
        EXPECT_NEAR(result.at(i), (x.at(i) - mean) / std::sqrt(variance + 1e-5), 2e-6);
      }
      EXPECT_NEAR(model["n.running_mean"].at(channel), 0.1 * mean, 1e-7 * (1 + centre));
      EXPECT_NEAR(model["n.running_variance"].at(channel), 0.9 + 0.1 * variance * count / (count - 1), 1e-6);
    }
  }
}

TEST(BatchNorm, LearnsNoVarianceFromOneElement) {
  Graph graph;
  const Value y = batch_norm(graph.input("x", {batch, 2}), "n");
  const Model model(graph);
  Program program(model, {y}, {.training = true, .updates = graph.updates()});
  EXPECT_EQ(program({{"x", Tensor::full({1, 2}, 5)}})[0], Tensor({1, 2}));
  program.commit();
  EXPECT_EQ(model["n.running_variance"], Tensor::full({2}, 1));
  EXPECT_EQ(model["n.running_mean"], Tensor::full({2}, 0.5));
}

TEST(BatchNorm, TakesTwoStagesInTrainingAndNoneInInference) {
  const auto tiled_stages = [](int layers, bool training) {
    Graph graph;
    Value h = graph.input("x", {batch, 4, 4, 2});
    for (int i = 0; i < layers; ++i) h = relu(batch_norm(conv(h, text("c", i), 2, 1), text("n", i)));
    const auto profile = std::make_shared<Profile>();
    const Model model(graph, {.execution = {.threads = 1, .profile = profile}});
    Program(model, grad(l2(h), graph.parameters()), {.training = training})({{"x", Tensor({8, 4, 4, 2})}});
    std::istringstream lines(text(*profile));
    int count = 0;
    for (std::string line; std::getline(lines, line);) count += line.find("stage: tiles") != std::string::npos ? 1 : 0;
    return count;
  };
  EXPECT_EQ(tiled_stages(3, true), 1 + 3 * 2);
  EXPECT_EQ(tiled_stages(3, false), 1);
}

TEST(BatchNorm, GoesOnLearningInATrainedFormula) {
  const Feeds feeds{{"x", uniform_tensor({10, 3}, Random(1), 1, 4)}};
  const Value y = batch_norm(input_of({3}), "n");
  const Model model(y.graph());
  minimize(model, feeds, Sgd{.epochs = 2}, {.loss = l2(y)});
  EXPECT_EQ(with_graph(model, y.graph()).weights(), model.weights());

  const Value copied = trained_formula(model, y)(input_of({3}));
  const Model copy(copied.graph());
  EXPECT_EQ(copy.eval(copied, feeds), model.eval(y, feeds));
  copy.set_training_step(model.training_step());  // Both must shuffle the rows alike.
  for (const Value& output : {y, copied}) minimize(output == y ? model : copy, feeds, Sgd{}, {.loss = l2(output)});
  EXPECT_EQ(copy.weights(), model.weights());
}

TEST(Norms, StayAccurateWhenTheMeanDwarfsTheDeviation) {
  Graph graph;
  const Value x = graph.input("x", {batch, 6, 8});
  const Value upstream = graph.input("upstream", x.shape());
  std::vector<Value> outputs = {batch_norm(x, "b"), layer_norm(x, "l"), group_norm(x, "g", 2)};
  for (size_t i = 0; i < 3; ++i) outputs.push_back(grad(sum(outputs[i] * upstream), x));
  const Feeds feeds{{x, uniform_tensor({9, 6, 8}, Random(1), 1e4 - 2, 1e4 + 2)},
                    {upstream, uniform_tensor({9, 6, 8}, Random(2))}};
  const auto run = [&](DType precision) {
    return Program(Model(graph, {.precision = precision}), outputs, {.training = true})(feeds);
  };
  EXPECT_TRUE(agree(run(DType::float32), run(DType::float64), 2e-6));
}

TEST(Norms, BlameTheCallerForMistakes) {
  Graph graph;
  const Value x = graph.input("x", {batch, 6});
  const Value six = graph.parameter("six", {6}, init::zeros);
  const Value five = graph.parameter("five", {5}, init::zeros);
  EXPECT_BLAMED(layer_norm(x, six, five), "layer_norm: five [5] needs one element for each feature of x");
  EXPECT_BLAMED(group_norm(x, "g", 4), "group_norm: the channels of x [batch, 6] do not make 4 groups");
  EXPECT_BLAMED(batch_norm(x, six, six, six, six), "batch_norm: six [6] is not a state");
  EXPECT_BLAMED(batch_norm(x, "b", {.momentum = 2}), "batch_norm: the momentum must be from 0 to 1");
  EXPECT_BLAMED(rms_norm(x, six, -1), "rms_norm: epsilon must be");
  EXPECT_BLAMED(rms_norm(sum(x), "r"), "rms_norm: ");
}

}  // namespace
}  // namespace plait

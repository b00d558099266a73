#include <gmock/gmock.h>

#include <set>

#include "plait/graph/runtime/plan_cache.h"
#include "plait/graph/runtime/profile.h"
#include "tests/graph/network.h"

namespace plait {
namespace {

/// The outputs of a run, with the streamed ones after the others.
std::vector<Tensor> run_and_collect(Program& program, const Feeds& feeds, const std::vector<Value>& streamed) {
  program.set_step(0);
  std::vector<Tensor> results = program(feeds);
  const size_t first = results.size();
  for (const Value& value : streamed) results.emplace_back(value.shape().at(program.rows()));
  program.stream([&](const Chunk& chunk) {
    std::copy_n(static_cast<const float*>(chunk.data), chunk.count,
                results[first + chunk.output].data<float>() + chunk.begin);
  });
  return results;
}

TEST(PlannedRows, AreFewAndWasteLittle) {
  std::set<int64_t> sizes;
  for (int64_t rows = 1; rows <= 100'000; ++rows) {
    const int64_t planned = planned_rows(rows);
    if (rows <= 32) sizes.insert(planned);
    ASSERT_GE(planned, rows);
    ASSERT_LE(planned, rows <= 32 ? 2 * rows : rows + rows / (rows <= 4096 ? 4 : 32));
  }
  EXPECT_EQ(sizes.size(), 6);
}

TEST(Plans, ServeSmallerBatchesWhateverRanBefore) {
  const Network net;
  std::vector<Value> streamed = net.gradients;
  streamed.push_back(grad(net.graph.loss(), net.logits));
  std::vector<Value> outputs{net.graph.loss(), net.logits, transpose(net.logits), net.logits.graph().batch_size()};
  outputs.insert(outputs.end(), streamed.begin(), streamed.end());
  const ProgramOptions options{.training = true, .streamed = streamed.size()};
  const Model plain(net.graph, {.execution = {.plain = true}});
  // With tiles of one row, some of the seven groups have no row of a batch of five.
  for (const Execution& execution : {Execution{.threads = 2}, Execution{.threads = 7, .tile_rows = 1}}) {
    const Model model(net.graph, {.execution = execution});
    Program rotating(model, outputs, options);
    for (const int64_t rows : {8, 5, 32, 17, 1, 3, 33, 7, 40}) {
      Program fresh(model, outputs, options);
      Program reference(plain, outputs, options);
      const std::vector<Tensor> results = run_and_collect(rotating, net.feeds(rows), streamed);
      EXPECT_EQ(results, run_and_collect(fresh, net.feeds(rows), streamed)) << rows;
      EXPECT_TRUE(agree(results, run_and_collect(reference, net.feeds(rows), streamed), 1e-4)) << rows;
      EXPECT_EQ(results[3].item(), rows);
    }
  }
}

TEST(Plans, AreMadeOnceForSizesInRotation) {
  const Network net;
  const auto profile = std::make_shared<Profile>();
  Program program(Model(net.graph, {.execution = {.profile = profile}}), {net.logits});
  for (int64_t rows = 1; rows <= 32; ++rows) program(net.feeds(rows));
  EXPECT_EQ(profile->entries().size(), 6);
}

TEST(ThreadGroups, GiveOneThreadsResults) {
  Graph graph;
  const Value x = graph.input("x", {batch, 250});
  const Value hidden =
      tanh(matmul(x, graph.parameter("w1", {250, 200}, init::glorot)) + graph.parameter("b1", {200}, init::normal(1)));
  const Value y = matmul(dropout(hidden, 0.1), graph.parameter("w2", {200, 3}, init::glorot));
  const std::vector<Value> gradients = grad(l2(y) + l2(mean(hidden, {0})), graph.parameters());
  const ProgramOptions options{.training = true, .streamed = gradients.size()};
  Program alone(Model(graph, {.execution = {.threads = 1}}), gradients, options);
  // A small budget allows only two copies of the gradient.
  const auto profile = std::make_shared<Profile>();
  Program grouped(Model(graph, {.execution = {.threads = 6, .memory_budget = 1, .profile = profile}}), gradients,
                  options);
  for (const int64_t rows : {1024, 901}) {
    const Feeds feeds{{x, uniform_tensor({rows, 250}, Random(1))}};
    EXPECT_TRUE(agree(run_and_collect(grouped, feeds, gradients), run_and_collect(alone, feeds, gradients), 1e-5));
  }
  EXPECT_THAT(text(*profile), testing::HasSubstr("2 groups of 3 threads"));
  EXPECT_THAT(text(*profile), testing::HasSubstr("in 3 parts"));
}

TEST(Noise, AdvancesWithEachRunUnlessTheStepIsSet) {
  Graph graph;
  Program program(Model(graph), {dropout(graph.constant(Tensor::full({100}, 1)), 0.5)}, {.training = true});
  const Tensor first = program()[0];
  const Tensor second = program()[0];
  EXPECT_NE(first, second);
  program.set_step(0);
  EXPECT_EQ(program()[0], first);
  EXPECT_EQ(program()[0], second);
}

TEST(Noise, GoesOnInANewTrainingProgramOfTheSameModel) {
  Graph graph;
  const Value noisy = dropout(graph.constant(Tensor::full({100}, 1)), 0.5);
  Program reused(Model(graph), {noisy}, {.training = true});
  const Model model(graph);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Program(model, {noisy}, {.training = true})()[0], reused()[0]);
  EXPECT_EQ(model.clone().training_step(), 3);

  Program repeating(model, {noisy}, {.training = true});
  repeating.set_step(1);
  reused.set_step(1);
  EXPECT_EQ(repeating()[0], reused()[0]);
  EXPECT_EQ(model.training_step(), 3);
  EXPECT_THROW(model.set_training_step(-1), Error);
}

TEST(Profiles, ShowRulesAndCandidatesAndChangeNoResult) {
  const Network net;
  const auto profile = std::make_shared<Profile>();
  EXPECT_EQ(net.train({.execution = {.profile = profile}}), net.train({}));
  ASSERT_EQ(profile->entries().size(), 1);
  EXPECT_EQ(profile->entries().front().runs, 5);
  for (const char* shown : {"dropout", "matmul-with-bias x1", ": by ", " gemm (", " Mcycles)"}) {
    EXPECT_THAT(text(*profile), testing::HasSubstr(shown));
  }
}

}  // namespace
}  // namespace plait

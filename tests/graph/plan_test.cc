#include "plait/graph/compiler/plan.h"

#include "plait/graph/autodiff.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/compiler/memory_plan.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

class Planning : public testing::Test {
 protected:
  static int64_t tiled_stages(const std::vector<Value>& outputs) {
    return std::ranges::count(make_plan(outputs, 0, {.batch = 1000, .threads = 2}, {}).stages, true, &Stage::tiled);
  }

  std::vector<Value> with_gradients(const Value& loss) const {
    std::vector<Value> outputs = grad(loss, graph.parameters());
    outputs.push_back(loss);
    return outputs;
  }

  int64_t memory(const Value& loss, int64_t rows, const Execution& execution = {}) const {
    return Program(Model(graph, {.execution = execution}), with_gradients(loss)).memory(rows);
  }

  Graph graph;
  Value x = graph.input("x", {batch, 64});
  Value w1 = graph.parameter("w1", {64, 25}, init::glorot);
  Value w2 = graph.parameter("w2", {25, 64}, init::glorot);
  Value hidden = sigmoid(matmul(x, w1));
  Value error = squared_error(sigmoid(matmul(hidden, w2)), x) + 1e-4 * l2(w1);
  Value sparse_error = error + 3 * kl_sparsity(hidden, 0.01);
};

TEST_F(Planning, ForwardAndBackwardShareAStageUnlessASumIsNeeded) {
  EXPECT_EQ(tiled_stages(with_gradients(l2(w1))), 0);
  EXPECT_EQ(tiled_stages(with_gradients(error)), 1);
  EXPECT_EQ(tiled_stages(with_gradients(softmax_cross_entropy(hidden, graph.labels("labels")))), 1);
  EXPECT_EQ(tiled_stages(with_gradients(sparse_error)), 2);
}

TEST_F(Planning, OnlyWhatCrossesStagesGrowsWithTheBatch) {
  constexpr int64_t kRows = 1'000'000;
  constexpr int64_t kSlack = 16 << 20;
  const Execution two{.threads = 2};
  EXPECT_LT(memory(error, kRows, two), kSlack);
  EXPECT_NEAR(memory(sparse_error, kRows, two), kRows * 25 * sizeof(float), kSlack);
  EXPECT_LT(memory(sparse_error, kRows, {.threads = 2, .memory_budget = 1 << 20}), kSlack);
}

TEST_F(Planning, ThreadsShareOutLargeWeightsInPlaceOfASmallBatch) {
  const Value wide = graph.input("wide", {batch, 700});
  const std::vector<Value> outputs =
      with_gradients(l2(tanh(matmul(wide, graph.parameter("w", {700, 150}, init::glorot)))));
  const auto whole_tasks = [&](const Target& target) {
    return std::ranges::count_if(make_plan(outputs, 0, target, {}).tasks, [](const Task& task) {
      return task.rule == BatchRule::whole && task.node.op().name() == "matmul";
    });
  };
  EXPECT_EQ(whole_tasks({.batch = 50, .training = true, .threads = 2}), 2);
  EXPECT_EQ(whole_tasks({.batch = 5000, .training = true, .threads = 2}), 0);
  EXPECT_EQ(whole_tasks({.batch = 50, .training = true, .threads = 1}), 0);
}

TEST_F(Planning, WideRowsStayInTilesHoweverLargeTheWeights) {
  const Value wide = graph.input("wide", {batch, 50'000});
  const Value loss = l2(tanh(matmul(wide, graph.parameter("w", {50'000, 10}, init::zeros))));
  const Program program(Model(graph, {.execution = {.threads = 8}}), {grad(loss, graph["w"])}, {.training = true});
  EXPECT_LT(program.memory(20'000), 256 << 20);
}

TEST_F(Planning, AValueBeyondTheBudgetIsComputedAgain) {
  const auto times_computed = [&](int64_t budget) {
    return std::ranges::count(stage({sum(hidden - mean(hidden, {0}))}, 100, budget).tasks, hidden, &Task::node);
  };
  EXPECT_EQ(times_computed(2500), 1);
  EXPECT_EQ(times_computed(2499), 2);
}

TEST_F(Planning, ARunOfElementwiseOpsIsOneLoopThatWritesOnlyWhatIsRead) {
  const Staging staging = stage({tanh(square(x) + exp(x * x))}, 100, 0);
  const auto loops = [&](bool join) {
    std::vector<Group> groups = fuse(staging, join)[1];
    std::erase_if(groups, [](const Group& group) { return !group.loop; });
    return groups;
  };
  EXPECT_EQ(loops(false).size(), 5);
  ASSERT_LE(loops(true).size(), 2);
  EXPECT_EQ(loops(true).back().outputs, staging.outputs);
}

TEST(MemoryPlanning, BuffersInUseTogetherNeverOverlap) {
  for (int seed = 0; seed < 20; ++seed) {
    const Random random(seed);
    std::vector<Lifetime> lifetimes;
    for (uint64_t i = 0; i < 120; i += 3) {
      const auto first = static_cast<int>(random.below(20, i));
      lifetimes.push_back({1 + random.below(1000, i + 1), first, first + static_cast<int>(random.below(5, i + 2))});
    }
    const MemoryPlan plan = plan_memory(lifetimes);
    const auto end_of = [&](size_t buffer) { return plan.offsets[buffer] + lifetimes[buffer].bytes; };
    for (size_t a = 0; a < lifetimes.size(); ++a) {
      EXPECT_EQ(plan.offsets[a] % kCacheLine, 0);
      EXPECT_LE(end_of(a), plan.bytes);
      for (size_t b = 0; b < a; ++b) {
        const bool together = lifetimes[a].first <= lifetimes[b].last && lifetimes[b].first <= lifetimes[a].last;
        EXPECT_FALSE(together && plan.offsets[a] < end_of(b) && plan.offsets[b] < end_of(a)) << seed;
      }
    }
  }
}

TEST(MemoryPlanning, AChainTakesTheRoomOfTwoLinks) {
  std::vector<Lifetime> chain(10);
  for (int step = 0; step < 10; ++step) chain[step] = {640, step, step + 1};
  EXPECT_EQ(plan_memory(chain).bytes, 2 * 640);
}

}  // namespace
}  // namespace plait

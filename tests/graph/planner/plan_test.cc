#include "plait/graph/planner/plan.h"

#include "plait/graph/autodiff.h"
#include "plait/graph/planner/planning_passes.h"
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
    return std::ranges::count(stage({sum(hidden - mean(hidden, {0}))}, {.batch = 100}, budget).tasks, hidden,
                              &Task::node);
  };
  EXPECT_EQ(times_computed(10'000), 1);
  EXPECT_EQ(times_computed(9'999), 2);
}

TEST_F(Planning, AShortChainFromAHeldValueIsComputedAgain) {
  const Value product = matmul(x, w1);
  const Value activated = tanh(product - mean(product, {0}));
  const Value later = (activated - mean(activated, {0})) * product;
  const std::vector<Task> tasks = stage({sum(later)}, {.batch = 100}, 1 << 30).tasks;
  EXPECT_EQ(std::ranges::count(tasks, product, &Task::node), 1);
  EXPECT_EQ(std::ranges::count(tasks, activated, &Task::node), 2);
}

TEST_F(Planning, HeldRowsTakeThePlaceOfThoseThatTheirStageIsDoneWith) {
  Value h = hidden;
  for (int i = 0; i < 3; ++i) h = matmul(h - mean(h, {0}), graph.parameter(text("v", i), {25, 25}, init::glorot));
  const Plan plan = make_plan({sum(h)}, 0, {.batch = 10'000}, {});
  EXPECT_LT(plan.arena.shared_bytes, 1.1 * 10'000 * 25 * sizeof(float));
}

TEST_F(Planning, EachGroupHoldsItsOwnRowsAndLooksAheadOnlyWhenTheyOutgrowTheCaches) {
  const auto plan_for = [&](int64_t rows) {
    return make_plan(with_gradients(sparse_error), 0, {.batch = rows, .threads = 2, .machine = {}}, {});
  };
  const Plan large = plan_for(1'000'000);
  const auto held = std::ranges::find(large.slots, true, &Slot::by_group);
  ASSERT_NE(held, large.slots.end());
  EXPECT_GE(held->copy_bytes, 500'000 * held->row_bytes);
  const auto looks_ahead = [](const Stage& stage) { return !stage.looked_ahead.empty(); };
  EXPECT_EQ(std::ranges::count_if(large.stages, looks_ahead), 2);
  EXPECT_EQ(std::ranges::count_if(plan_for(1000).stages, looks_ahead), 0);
}

TEST_F(Planning, ALookupDoesNotCountAsReadingItsWholeTable) {
  const auto tiling = [&](int64_t entries) {
    const Value table = graph.parameter(text("table", entries), {entries, 64}, init::zeros);
    const Value y = matmul(gather(table, graph.input(text("ids", entries), {batch}, Kind::integer)), w1);
    const Tiling chosen = make_plan({y}, 0, {.batch = 512, .threads = 2}, {}).stages.at(0).tiling;
    return std::tuple(chosen.max_rows, chosen.groups, chosen.group_size);
  };
  EXPECT_EQ(tiling(1'000'000), tiling(1000));
}

TEST_F(Planning, ARunOfElementwiseOpsIsOneLoopThatWritesOnlyWhatIsRead) {
  const Staging staging = stage({tanh(square(x) + exp(x * x))}, {.batch = 100}, 0);
  const auto loops = [&](bool join) {
    std::vector<Fusion> fusions = fuse(staging, join)[1];
    std::erase_if(fusions, [](const Fusion& fusion) { return !fusion.loop; });
    return fusions;
  };
  EXPECT_EQ(loops(false).size(), 5);
  ASSERT_LE(loops(true).size(), 2);
  EXPECT_EQ(loops(true).back().outputs, staging.outputs);
}

TEST_F(Planning, OnlyWhatCrossesStagesLeavesItsTile) {
  Plan plan = list_launches({sum(exp(hidden - mean(hidden, {0})))}, 0, {.batch = 100}, {});
  choose_homes(plan);
  const auto home_of = [&](const std::string& op) {
    const auto task = std::ranges::find(plan.tasks, op, [](const Task& each) { return each.node.op().name(); });
    return plan.slots.at(task - plan.tasks.begin()).home;
  };
  EXPECT_EQ(home_of("parameter"), Slot::Home::parameter);
  EXPECT_EQ(home_of("matmul"), Slot::Home::tile);
  EXPECT_EQ(home_of("sigmoid"), Slot::Home::shared);
  EXPECT_EQ(home_of("subtract"), Slot::Home::none);
  EXPECT_EQ(home_of("exp"), Slot::Home::tile);
}

TEST_F(Planning, TheKernelIsTheCheapestCandidateThatIsNotDisabled) {
  const Value product = matmul(graph.input("wide", {batch, 512}), graph.parameter("w", {512, 500}, init::zeros));
  const auto kernel = [&](Target target) {
    target.machine = {};  // Packing pays only where the weights fit the cache.
    return make_plan({product}, 0, target, {}).stages.at(0).launches.back().candidates.at(0).name;
  };
  EXPECT_EQ(kernel({.batch = 256}), "packed");
  EXPECT_EQ(kernel({.batch = 256, .disabled = {"packed"}}), "gemm");
  EXPECT_EQ(kernel({.batch = 1}), "gemm");
}

TEST_F(Planning, FourMillionWeightsFitInLittleMemoryOnAnyNumberOfThreads) {
  for (const Dims& widths :
       {Dims{784, 2000, 1200, 10}, Dims{2000, 2000, 10}, Dims{1000, 1000, 1000, 1000, 1000}, Dims{40'000, 100, 10}}) {
    Graph net;
    Value layer = net.input("x", {batch, widths[0]});
    for (size_t i = 1; i < widths.size(); ++i) {
      layer = relu(matmul(layer, net.parameter(text("w", i), {widths[i - 1], widths[i]}, init::zeros)));
    }
    const std::vector<Value> gradients = grad(l2(layer), net.parameters());
    for (const int threads : {8, 16, 64, 128}) {
      const Target target{.batch = 1024, .training = true, .threads = threads, .machine = {}};
      const Plan plan = make_plan(gradients, gradients.size(), target, {});
      EXPECT_LT(plan.bytes(1024), 450 << 20) << to_string(widths) << " on " << threads;
      EXPECT_GT(plan.threads_used, threads * 3 / 4) << to_string(widths) << " on " << threads;
    }
  }
}

}  // namespace
}  // namespace plait

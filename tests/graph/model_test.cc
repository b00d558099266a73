#include "plait/graph/model.h"

#include <future>

#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

/// Passes its input on, and counts how often it is compiled. Its kernel asks for 4 MiB of scratch memory.
class CountsCompilations : public Op {
 public:
  CountsCompilations() : Op("counts_compilations") {}

  Type infer(const Application& application) const override { return application.inputs[0].type(); }
  Value gradient(const Value& /*node*/, const Value& /*g*/, size_t /*index*/) const override { return {}; }

  Kernel kernel(const KernelSpec& /*spec*/) const override {
    ++count;
    return {.run = [](const Call& call) { *call.out<float>() = *call.in<float>(0); }, .scratch_bytes = 4 << 20};
  }

  mutable int count = 0;
};

class Eval : public testing::Test {
 protected:
  double result(const Value& value) const { return model.eval(value, feeds).item(); }

  Graph graph;
  Value x = graph.input("x", {batch, 2});
  Value w = graph.parameter("w", {2}, init::constant(3));
  Value h = x * w;
  Model model{graph, {.execution = {.threads = 1, .memory_budget = 10 << 20}}};
  Feeds feeds = {{x, Tensor::full({4, 2}, 2)}};
  const int size = graph.size();
  const CountsCompilations counter;
};

TEST_F(Eval, InALoopLeavesNoNodesAndCompilesOnce) {
  const auto evaluate = [&] { return result(apply(counter, mean(h) + sum(grad(sum(h), w)))); };
  EXPECT_EQ(evaluate(), 6 + 16);
  const int first_count = counter.count;
  for (int i = 0; i < 20; ++i) EXPECT_EQ(evaluate(), 6 + 16);
  EXPECT_EQ(graph.size(), size);
  EXPECT_EQ(counter.count, first_count);
}

TEST_F(Eval, DoesNotGrowTheGraphWhenAHandleOutlivesEachTurn) {
  Value kept;
  for (int i = 0; i < 100; ++i) {
    kept = sum(h) / graph.batch_size();
    EXPECT_EQ(result(kept), 12);
  }
  EXPECT_LE(graph.size(), size + 10);
}

TEST_F(Eval, TellsApartExpressionsThatTakeTheSameIds) {
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(result(mean(h) + i), 6 + i);
    EXPECT_EQ(result(mean(h) * i), 6 * i);
  }
}

TEST_F(Eval, KeepsTheNodesThatCanStillBeReached) {
  const Value held = mean(h);
  graph.output("named", sum(h));
  const int id = max(h).id();
  std::optional<Value> earlier = square(h);
  graph.loss(sum(-h));
  EXPECT_EQ(result(sum(*earlier)), 8 * 36);
  earlier.reset();

  // The id of `earlier` is now vacant, in the middle of the graph.
  const int with_gap = graph.size();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(result(sum(h + 1)), 8 * 7);
  EXPECT_EQ(graph.size(), with_gap);
  EXPECT_EQ(result(held), 6);
  EXPECT_EQ(result(graph["named"]), 48);
  EXPECT_EQ(result(graph.at(id)), 6);
  EXPECT_EQ(result(graph.clone().loss()), -48);
  EXPECT_EQ(result(sum(grad(graph.loss(), w))), -16);
}

TEST_F(Eval, FreesAChainTooLongForRecursion) {
  Value chain = h;
  for (int i = 0; i < 100'000; ++i) chain = -chain;
  EXPECT_EQ(result(mean(h)), 6);
  chain = {};
  EXPECT_EQ(graph.size(), size);
}

TEST_F(Eval, KeepsOnlyTheProgramsThatFitTheMemoryBudget) {
  const std::vector<Value> values = {apply(counter, mean(h)), apply(counter, sum(h)), apply(counter, max(h))};
  const auto compiles = [&](int which) {
    const int before = counter.count;
    result(values[which]);
    return counter.count > before;
  };
  EXPECT_TRUE(compiles(0) && compiles(1));
  EXPECT_FALSE(compiles(0) || compiles(1));
  EXPECT_TRUE(compiles(2));
  EXPECT_FALSE(compiles(1));
  EXPECT_TRUE(compiles(0));
}

TEST_F(Eval, FlushesDenormalInputsAndResults) {
  const Value y = graph.input("y", {batch, 2});
  for (const Execution& execution : {Execution{.threads = 2, .tile_rows = 2}, Execution{.plain = true}}) {
    const Feeds tiny = {
        {x, Tensor::of<float>({4, 2}, {1e-39F, 1e-30F, 1e-39F, 1e-30F, 1e-39F, 1e-30F, 1e-39F, 1e-30F})},
        {y, Tensor::of<float>({4, 2}, {1e10F, 1e-10F, 1e10F, 1e-10F, 1e10F, 1e-10F, 1e10F, 1e-10F})}};
    EXPECT_EQ(Model(graph, {.execution = execution}).eval(x * y, tiny), Tensor({4, 2}));
  }
}

TEST_F(Eval, ServesThreadsThatEachBuildAnExpression) {
  const auto loop = [&](int thread) {
    for (int i = 0; i < 100; ++i) ASSERT_EQ(result(mean(h + thread) + sum(grad(sum(h), w))), 6 + thread + 16);
  };
  std::vector<std::future<void>> threads(3);
  for (int thread = 0; thread < 3; ++thread) threads[thread] = std::async(std::launch::async, loop, thread);
  threads.clear();
  EXPECT_EQ(result(mean(h)), 6);
  EXPECT_EQ(graph.size(), size);
}

// The outputs of a temporary program must outlive it.
static_assert(std::is_same_v<std::invoke_result_t<Program, Feeds>, std::vector<Tensor>>);

}  // namespace
}  // namespace plait

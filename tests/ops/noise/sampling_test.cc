#include <cmath>
#include <numbers>

#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"
#include "tests/thread_workers.h"

namespace plait {
namespace {

class Sampling : public testing::Test {
 protected:
  Graph graph;
  Value x = graph.input("x", {batch, 100});
  Value uniform = random_uniform_like(x);
  Value normal = random_normal_like(x);
  Feeds feeds = {{x, Tensor({200, 100})}};
};

/// Kolmogorov's statistic, which right samples keep below 1.95 in 999 of 1,000 cases.
double distance_from(const Tensor& samples, double (*distribution)(double)) {
  std::vector<double> sorted = elements_of(samples);
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  double largest = 0;
  for (size_t i = 0; i < sorted.size(); ++i) {
    largest = std::max(largest, std::abs(distribution(sorted[i]) - (static_cast<double>(i) + 0.5) / count));
  }
  return largest * std::sqrt(count);
}

TEST_F(Sampling, DrawsTheNumbersOfItsStream) {
  const Random random(5);
  for (const Value& node : {uniform, normal}) {
    const Random stream = random.fork(node.attributes().get<int64_t>("stream"));
    Tensor drawn({1, 100}, DType::float64);
    node.op()
        .kernel({node, DType::float64, 1})
        .run({.output = drawn.bytes(), .rows = 1, .first_row = 3, .random = random});
    for (int64_t i = 0; i < 100; ++i) {
      EXPECT_NEAR(drawn.at(i), node == normal ? stream.normal(300 + i) : stream.uniform(300 + i), 1e-14);
    }
  }
}

TEST_F(Sampling, FollowsItsDistributionsAndEachNodeIsIndependent) {
  for (const DType precision : {DType::float32, DType::float64}) {
    const Value mixed = (normal + random_normal_like(x)) / std::numbers::sqrt2;
    const auto samples = Model(graph, {.precision = precision}).eval({uniform, normal, mixed}, feeds);
    const auto gaussian = [](double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; };
    EXPECT_LT(distance_from(samples[0], [](double u) { return u; }), 1.95);
    EXPECT_LT(distance_from(samples[1], gaussian), 1.95);
    EXPECT_LT(distance_from(samples[2], gaussian), 1.95);
  }
}

TEST_F(Sampling, DoesNotDependOnTilesThreadsOrRanks) {
  const std::vector<Value> values{uniform, normal, x + random_normal_like(mean(x, {0}))};
  const Tensor rows({11, 100});
  const auto draw = [&](const Execution& execution) {
    std::vector<Tensor> results = Model(graph, {.execution = execution}).eval(values, {{x, spread(rows, execution)}});
    for (Tensor& result : results) result = gathered(result, execution);
    return results;
  };
  const std::vector<Tensor> plain = draw({.plain = true});
  EXPECT_EQ(draw({.threads = 3, .tile_rows = 2, .memory_budget = 0}), plain);
  ThreadWorkers::run(3, {.threads = 2}, [&](const Execution& execution) { EXPECT_EQ(draw(execution), plain); });
}

TEST_F(Sampling, EachEvalTakesTheNextStepOfTheSeedsSequence) {
  feeds = {{x, Tensor({2, 100})}};
  // With no budget, the model keeps only its last program.
  const Model model(graph, {.execution = {.memory_budget = 0}});
  Program program(model, {normal});
  const Tensor first = model.eval(normal, feeds);
  EXPECT_EQ(first, program(feeds)[0]);
  for (int call = 1; call < 4; ++call) {
    if (call == 2) model.eval(x + 1, feeds);
    const Tensor next = model.eval(normal, feeds);
    EXPECT_NE(next, first);
    EXPECT_EQ(next, program(feeds)[0]);
  }
  EXPECT_EQ(model.clone().eval(normal, feeds), first);
  EXPECT_NE(model.clone({.seed = 2}).eval(normal, feeds), first);
}

TEST_F(Sampling, IsNotFoldedAndItsGradientSeesTheSameSamples) {
  const Model model(graph);
  const Value of_constant = random_uniform_like(graph.constant(Tensor({5})));
  EXPECT_NE(model.eval(of_constant), model.eval(of_constant));
  const std::vector<Tensor> results = model.eval({normal, grad(sum(x * normal), x)}, feeds);
  EXPECT_EQ(results[0], results[1]);
}

}  // namespace
}  // namespace plait

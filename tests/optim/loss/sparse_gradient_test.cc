#include <sys/mman.h>
#include <unistd.h>

#include "tests/optim/support.h"
#include "tests/thread_workers.h"

namespace plait {
namespace {

/// Two lookups in a large table and one in a smaller one, with a dense parameter between the two, and a state. The
/// indices repeat within and between the lookups, and some are negative. A batch of 4 is sparse in both tables, and one
/// of 10 only in the large one.
struct Embeddings {
  explicit Embeddings(Decay decay = Decay::by_rank)
      : words(graph.input("words", {batch, 3}, Kind::integer)),
        target(graph.input("target", {batch, 1})),
        large(graph.parameter("large", {3000, 5}, init::normal(0.5), decay)),
        mix(graph.parameter("mix", {5, 1}, init::glorot)),
        small(graph.parameter("small", {4000}, init::normal(0.5))),
        indices({24, 3}, DType::int64),
        targets(normal_tensor({24, 1}, 2)),
        feeds{{words, indices}, {target, targets}} {
    const Value features =
        tanh(sum(gather(large, words), {1}) * gather(large, reshape(slice(words, 1, 0, 1), {batch})));
    graph.update(graph.state("average", {5}, init::zeros), mean(features, {0}), {.rate = 0.1, .with = features});
    graph.loss(squared_error(matmul(features, mix) + reshape(sum(gather(small, words), {1}), {batch, 1}), target));
    for (int64_t i = 0; i < indices.size(); ++i) indices.data<int64_t>()[i] = 375 * (Random(1).below(16, i) - 8);
  }

  /// The same loss, with a use of each table that makes its gradient dense.
  Value dense_loss() const { return graph.loss() + 1e-300 * (sum(large) + sum(small)); }

  Graph graph;
  Value words, target, large, mix, small;
  Tensor indices, targets;
  Feeds feeds;
};

/// How many tables a step of the method on so many rows takes sparsely.
template <class Settings>
size_t sparse_table_count(const Embeddings& net, const Settings& method, int64_t rows, const Value& loss = {}) {
  ModelObjective objective(Model(net.graph), {.loss = loss});
  objective.bind(net.feeds);
  objective.select(std::vector<int64_t>(rows));
  EXPECT_TRUE(make_stepper(objective, method, 1)->step());
  return objective.sparse_tables().size();
}

TEST(SparseGradient, IsUsedOnlyWhereUnusedRowsStay) {
  const Embeddings net;
  const Sgd plain{.momentum = 0};
  EXPECT_EQ(sparse_table_count(net, plain, 4), 2U);
  EXPECT_EQ(sparse_table_count(net, plain, 10), 1U);
  EXPECT_EQ(sparse_table_count(net, plain, 24), 0U);
  EXPECT_EQ(sparse_table_count(net, plain, 4, net.dense_loss()), 0U);
  EXPECT_EQ(sparse_table_count(
                net, plain, 4,
                net.graph.loss() + l2(gather(net.large, net.large.graph().constant(Tensor({1}, DType::int64)), 1))),
            1U);
  EXPECT_EQ(sparse_table_count(net, Adam{}, 4), 0U);
  EXPECT_EQ(sparse_table_count(net, Sgd{.momentum = "0,0.9@5"}, 4), 0U);
  EXPECT_EQ(sparse_table_count(net, Sgd{.momentum = 0, .weight_decay = 0.1}, 4), 1U);
  EXPECT_EQ(sparse_table_count(net, Sgd{.momentum = 0, .decoupled_decay = 0.1}, 4), 1U);
  EXPECT_EQ(sparse_table_count(Embeddings(Decay::no), Sgd{.momentum = 0, .weight_decay = 0.1}, 4), 2U);
}

TEST(SparseGradient, TrainsAsTheDenseOneDoes) {
  const Embeddings net;
  const std::vector<Sgd> methods{
      {.epochs = 2, .batch = 10, .rate = 0.05, .momentum = 0},
      {.epochs = 2, .batch = 10, .rate = 0.05, .momentum = 0, .weight_decay = 0.1},
      {.epochs = 1, .batch = 4, .rate = 0.05, .momentum = 0, .clip_norm = 0.3, .groups = {{{net.large}, 0.4}}}};
  for (const Sgd& method : methods) {
    const auto trained = [&](DType precision, const Execution& execution, const Value& loss = {}) {
      const Model model(net.graph, {.precision = precision, .execution = execution});
      minimize(model, net.feeds, method, {.loss = loss});
      return model.weights();
    };
    const Tensor expected = trained(DType::float64, {.threads = 1}, net.dense_loss());
    const Execution threaded{.threads = 3, .tile_rows = 2};
    const Tensor weights = trained(DType::float32, threaded);
    EXPECT_LT(largest_difference(weights, expected), 1e-5);
    EXPECT_EQ(trained(DType::float32, threaded), weights);
    EXPECT_LT(largest_difference(trained(DType::float64, {.plain = true}), expected), 1e-13);
    ThreadWorkers::run(2, {.threads = 1}, [&](const Execution& execution) {
      EXPECT_LT(largest_difference(trained(DType::float64, execution), expected), 1e-13);
    });
  }
}

TEST(SparseGradient, ResumesToTheSameBits) {
  const Embeddings net;
  const Sgd method{.epochs = 2, .batch = 10, .rate = 0.05, .momentum = 0};
  const Model unbroken(net.graph);
  const Model resumed(net.graph);
  minimize(resumed, net.feeds, method, {.resume = checkpoint_at(2, unbroken, net.feeds, method)});
  EXPECT_EQ(resumed.weights(), unbroken.weights());
}

TEST(SparseGradient, ADivergedRunKeepsItsLastGoodWeights) {
  const Embeddings net;
  net.targets.set(21, NAN);
  for (const int64_t rows : {4, 10}) {
    const Sgd method{.batch = rows, .rate = 0.05, .momentum = 0, .sampling = Sampling::in_order};
    const Model model(net.graph);
    std::vector<Tensor> history;
    const auto keep = [&](Progress& /*progress*/) { history.push_back(model.weights().clone()); };
    EXPECT_EQ(divergence_of([&] { minimize(model, net.feeds, method, {.on_step = keep}); }).steps, 20 / rows);
    EXPECT_EQ(model.weights(), history.at(history.size() - 2));
  }
}

TEST(SparseGradient, AStepperSkipsABadBatchAndGoesBackFromAnOverflow) {
  Graph g;
  const Value x = g.input("x", {batch, 1});
  const Value looked_up = gather(g.parameter("table", {8, 1024}, init::normal(1e-3)), g.labels("row"));
  g.loss(sum(tanh(looked_up * x)));
  // Over 12 steps the journal of old rows fills up, and a batch of 8 is dense.
  for (const std::vector<int64_t>& batches : {std::vector<int64_t>(3, 2), std::vector<int64_t>(12, 1), {2, 8, 2}}) {
    const Model model(g);
    ModelObjective objective(model);
    const auto sgd = make_stepper(objective, Sgd{.rate = 100, .momentum = 0}, 1);
    const auto step = [&](int64_t rows, int64_t row, double value) {
      objective.bind(
          {{"row", Tensor::full({rows}, static_cast<double>(row), DType::int64)}, {x, Tensor::full({rows, 1}, value)}});
      return sgd->step();
    };
    const Tensor first = model.weights().clone();
    for (const int64_t rows : batches) ASSERT_TRUE(step(rows, sgd->summary().steps % 2, 1e-4));
    const Tensor later = model.weights().clone();
    EXPECT_FALSE(step(1, 1, INFINITY));
    EXPECT_EQ(model.weights(), later);
    EXPECT_NE(later, first);

    model["table"].slice(7, 8).copy_from(Tensor({1, 1024}));
    EXPECT_FALSE(step(1, 7, 1e38));
    EXPECT_EQ(model["table"].slice(0, 7), first.reshaped({8, 1024}).slice(0, 7));
    EXPECT_EQ(sgd->summary().steps, 0);
    EXPECT_THAT(refusal([&] { step(1, 8, 1); }), testing::HasSubstr("index 8"));
  }
}

TEST(SparseGradient, NoStepTouchesAnUnusedRow) {
  Graph g;
  const Value row = g.labels("row");
  g.loss(l2(gather(g.parameter("table", {1024, 1024}, init::zeros), row) - 1));
  const Model model(g);
  // Any access to these pages of the table would end the process.
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  std::byte* const middle = model["table"].slice(512, 513).bytes();
  std::byte* const guarded = middle - reinterpret_cast<uintptr_t>(middle) % page;
  ASSERT_EQ(mprotect(guarded, page, PROT_NONE), 0);
  const Sgd method{.epochs = 300, .rate = 0.1, .momentum = 0, .clip_norm = 10};
  minimize(model, {{row, Tensor::of<int64_t>({2}, {3, -1})}}, method);
  ASSERT_EQ(mprotect(guarded, page, PROT_READ | PROT_WRITE), 0);
  EXPECT_NEAR(model.weights().at(model.weights().size() - 1), 1, 1e-5);
}

}  // namespace
}  // namespace plait

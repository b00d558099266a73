#include "plait/graph/runtime/profile.h"
#include "tests/graph/network.h"
#include "tests/thread_workers.h"

namespace plait {
namespace {

/// The loss, the logits and the gradients of a training step, on the listed rows or on all.
std::vector<Tensor> step_results(int64_t rows, const std::vector<int64_t>& listed, const ModelOptions& options) {
  const Network net;
  std::vector<Value> values = net.gradients;
  values.insert(values.end(), {net.graph.loss(), net.logits, reshape(net.logits, {-1, 1})});
  Feeds feeds = net.feeds(rows);
  feeds[0].tensor = spread(feeds[0].tensor, options.execution);
  Program program(Model(net.graph, options), values, {.training = true});
  program.bind(feeds);
  program.set_step(3);
  program.run();  // What this leaves in the sums must not count again.
  std::vector<Tensor> results = listed.empty() ? program.run() : program.run(listed);
  for (Tensor& result : results) result = gathered(result, options.execution);
  return results;
}

TEST(Workers, GiveTheResultsOfOneProcessWithUnevenAndEmptyShares) {
  const std::vector<std::pair<int64_t, std::vector<int64_t>>> batches = {
      {1, {}}, {2, {}}, {50, {}}, {50, {7, 3, 3, 49, 0, 12, 20}}, {50, {0, 3, 6, 9, 12, 15, 18, 21, 24}}};
  for (const DType precision : {DType::float32, DType::float64}) {
    for (const Execution& way :
         {Execution{.threads = 1}, {.threads = 3, .tile_rows = 2, .memory_budget = 0}, {.plain = true}}) {
      for (const auto& batch_of : batches) {
        const auto results = [&](const Execution& execution) {
          return step_results(batch_of.first, batch_of.second, {.precision = precision, .execution = execution});
        };
        const std::vector<Tensor> alone = results({.threads = 1});
        ThreadWorkers::run(3, way, [&](const Execution& execution) {
          EXPECT_TRUE(agree(results(execution), alone, rounding_of(precision))) << batch_of.first << " rows";
        });
      }
    }
  }
}

TEST(Workers, OnePlanServesEveryShareOfABatch) {
  ThreadWorkers::run(2, {.threads = 1}, [](Execution execution) {
    execution.profile = std::make_shared<Profile>();
    const Value x = Graph().input("x", {batch});
    Program program(Model(x.graph(), {.execution = execution}), {mean(x)});
    program.bind({{x, spread(Tensor::of<float>({2}, {0, 4}), execution)}});
    for (std::vector<int64_t> rows(4); const int ones : {1, 2, 3, 4}) {
      rows[ones - 1] = 1;
      EXPECT_EQ(program.run(rows)[0].item(), ones);
    }
    const std::string profile = text(*execution.profile);
    EXPECT_EQ(profile.find(" program, "), profile.rfind(" program, ")) << profile;
  });
}

TEST(Workers, SpreadTensorsActLikeWholeOnes) {
  const Tensor whole = integer_tensor({11, 2, 3}, Random(1), 0, 200).to(DType::uint8);
  const std::vector<std::function<Tensor(const Tensor&)>> changes = {
      [](const Tensor& rows) { return rows.slice(2, 9).clone(); },
      [](const Tensor& rows) { return rows.slice(4, 4); },
      [](const Tensor& rows) {
        return rows.take(std::vector<int64_t>{9, 0, 9, 4}).to_real();
      },
      [](const Tensor& rows) { return rows.as_pixels().slice(1, 8).clone(); },
      [](const Tensor& rows) { return rows.as_pixels().to_real(); },
      [](const Tensor& rows) {
        return rows.reshaped({-1, 3}).to(DType::int64);
      },
      [](const Tensor& rows) {
        return rows.reshaped({11, 6});
      }};
  ThreadWorkers::run(3, {}, [&](const Execution& execution) {
    const int rank = execution.workers->rank();
    const Tensor dealt = spread(whole, execution);
    EXPECT_EQ(dealt.held().rows(), rank < 2 ? 4 : 3);
    const Dims cuts{0, 8, 8, 11};
    for (const Tensor& rows : {dealt, joined(whole.slice(cuts[rank], cuts[rank + 1]), execution)}) {
      for (const auto& change : changes) {
        EXPECT_EQ(gathered(change(rows), execution), change(whole));
        EXPECT_EQ(checksum(change(rows), execution), checksum(change(whole), {}));
      }
    }
  });
}

TEST(Workers, GatherAnyBytesWithNothingButASum) {
  const std::vector<std::string> pieces = {std::string("\xff\xff\0\x80\x7f", 5), "", std::string(1 << 20, '\xfe')};
  ThreadWorkers::run(3, {}, [&](const Execution& execution) {
    std::string all(5 + (1 << 20), 'x');
    execution.workers->all_gather(pieces[execution.workers->rank()].data(), all.data(), Dims{5, 0, 1 << 20});
    EXPECT_TRUE(all == pieces[0] + pieces[2]);
  });
}

TEST(Workers, WhatNeedsAllRowsIsRefusedByName) {
  ThreadWorkers::run(2, {.threads = 1}, [](const Execution& execution) {
    Graph graph;
    const Value x = graph.input("x", {batch, 3});
    const Value y = graph.input("y", {batch, 3});
    const Value codes = graph.parameter("codes", {batch, 3}, init::zeros);
    const Model model(graph, {.rows = 4, .execution = execution});
    const Tensor rows = spread(Tensor({4, 3}), execution);
    EXPECT_BLAMED(model.eval(max(x, {0}), {{x, rows}}), "max needs all rows at once");
    EXPECT_REFUSED(model.eval(sum(x * codes), {{x, rows}}), "codes [batch, 3] has a batch axis");
    EXPECT_REFUSED(model.eval(x + y, {{x, rows}, {y, joined(Tensor({2, 3}), execution)}}), "in different ways");
    EXPECT_REFUSED(model.clone({}).eval(sum(x), {{x, rows}}), "workers is not set");
    EXPECT_REFUSED(rows.at(0), "needs all rows");
    EXPECT_REFUSED(rows.reshaped({2, 6}), "needs all rows");
    EXPECT_REFUSED(Tensor({4, 3}).copy_from(rows), "needs all rows");
    EXPECT_REFUSED(spread(Tensor::full({4}, execution.workers->rank()), execution),
                   "ranks 0 and 1 have different data");
    EXPECT_REFUSED(joined(Tensor({2, 1 + execution.workers->rank()}), execution), "different sizes");
  });
}

}  // namespace
}  // namespace plait

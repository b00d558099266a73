#include <omp.h>

#include <atomic>
#include <future>
#include <limits>

#include "plait/graph/base/team.h"
#include "tests/graph/network.h"

namespace plait {
namespace {

/// The results of `job(0)` to `job(count - 1)`, each run on a thread of its own.
std::vector<Tensor> at_once(int count, const std::function<Tensor(int)>& job) {
  std::vector<std::future<Tensor>> futures(count);
  for (int i = 0; i < count; ++i) futures[i] = std::async(std::launch::async, job, i);
  std::vector<Tensor> results(count);
  for (int i = 0; i < count; ++i) results[i] = futures[i].get();
  return results;
}

bool flushes_denormals() {
  const volatile float smallest = std::numeric_limits<float>::min();
  return smallest / 4 * 4 != smallest;
}

TEST(Threads, OneSeedAndThreadCountGiveTheSameBits) {
  const Network net;
  for (const int threads : {1, 2, 5}) {
    const ModelOptions options{.execution = {.threads = threads, .tile_rows = 8}};
    EXPECT_EQ(net.train(options), Network().train(options)) << threads;
  }
  EXPECT_NE(net.train({.seed = 2}), net.train({.seed = 1}));
}

TEST(Threads, SeparateModelsTrainAtOnceAsTheyWouldAlone) {
  const Network net;
  const auto train = [&](int i) { return net.train({.seed = static_cast<uint64_t>(i), .execution = {.threads = 2}}); };
  EXPECT_EQ(at_once(3, train), std::vector({train(0), train(1), train(2)}));
}

TEST(Threads, OneModelServesManyAtOnce) {
  const Network net;
  const Model model(net.graph, {.execution = {.threads = 2}});
  const auto predict = [&](int i) {
    const Feeds feeds = net.feeds(1 + 100 * (i % 2));
    const Tensor first = model.eval(net.logits, feeds);
    for (int repeat = 0; repeat < 30; ++repeat) EXPECT_EQ(model.eval(net.logits, feeds), first);
    return first;
  };
  const std::vector<Tensor> results = at_once(4, predict);
  EXPECT_EQ(results, std::vector({predict(0), predict(1), predict(2), predict(3)}));
}

TEST(Threads, TheCallersDenormalModeAndOpenMpSettingAreLeftAlone) {
  const int before = omp_get_max_threads();
  omp_set_num_threads(7);
  const Network net;
  net.train({.execution = {.threads = 2}});
  EXPECT_THROW(Model(net.graph).eval(net.graph.loss(), {net.feeds(1)[0], {net.labels, Tensor::full({1}, 9)}}), Error);
  EXPECT_EQ(omp_get_max_threads(), 7);
  EXPECT_FALSE(flushes_denormals());
  omp_set_num_threads(before);
}

TEST(Teams, RunEachPartOnceEvenFromWithinAJob) {
  Team team(3);
  std::atomic<int> total = 0;
  for (int repeat = 0; repeat < 200; ++repeat) {
    team.run(3, [&](int outer) { team.run(2, [&](int inner) { total += 1 << (2 * outer + inner); }); });
  }
  EXPECT_EQ(total, 200 * 63);
}

// What a task that no worker had time to start would leave behind, the checked build reports as a leak.
TEST(Teams, MayEndRightAfterAJob) {
  std::atomic<int> total = 0;
  for (int repeat = 0; repeat < 50; ++repeat) Team(2).run(2, [&](int part) { total += part; });
  EXPECT_EQ(total, 50);
}

TEST(Teams, RethrowWhatTheLowestFailingPartThrew) {
  Team team(3);
  const auto job = [](int part) {
    if (part > 0) fail("part ", part);
  };
  for (int repeat = 0; repeat < 20; ++repeat) EXPECT_REFUSED(team.run(3, job), "part 1");
}

}  // namespace
}  // namespace plait

#include <omp.h>

#include <future>

#include "tests/graph/network.h"
#include "tests/graph/threads.h"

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

}  // namespace
}  // namespace plait

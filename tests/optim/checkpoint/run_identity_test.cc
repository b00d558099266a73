#include <sys/mman.h>

#include "plait/graph/io/model_file.h"
#include "tests/optim/support.h"
#include "tests/temporary_folder.h"
#include "tests/thread_workers.h"

namespace plait {
namespace {

using testing::HasSubstr;

Feeds sharded(Feeds feeds, const Execution& execution) {
  for (Feed& feed : feeds) feed.tensor = spread(feed.tensor, execution);
  return feeds;
}

TEST(RunIdentity, OneRankWritesACheckpointThatAnyNumberOfRanksResumes) {
  const SmallNet net;
  const SmallNet other;
  other.examples.set(7, 0.5);
  for (const Method& method : std::vector<Method>{Sgd{.epochs = 1, .batch = 10}, Lbfgs{.iterations = 4}}) {
    Archive saved;
    ThreadWorkers::run(2, {.threads = 1}, [&](const Execution& execution) {
      const Model model(net.graph, {.execution = execution});
      const Feeds feeds = sharded(net.feeds, execution);
      if (execution.workers->rank() == 0) {
        saved = checkpoint_at(2, model, feeds, method);
      } else {
        minimize(model, feeds, method);
      }
    });

    EXPECT_EQ(minimize(Model(net.graph), net.feeds, method, {.resume = saved}).resumed_at_step, 2);
    ThreadWorkers::run(3, {.threads = 1}, [&](const Execution& execution) {
      const Model model(net.graph, {.execution = execution});
      const auto resume = [&](const Feeds& feeds) { return minimize(model, feeds, method, {.resume = saved}); };
      EXPECT_EQ(resume(net.feeds).resumed_at_step, 2);
      EXPECT_EQ(resume(sharded(net.feeds, execution)).resumed_at_step, 2);
      EXPECT_THAT(refusal([&] { resume(sharded(other.feeds, execution)); }), HasSubstr("other data"));
    });
  }
}

TEST(RunIdentity, RanksKeepTheSameStepWhenOneRunsAProgramAlone) {
  const SmallNet net(53, 0.2);
  ThreadWorkers::run(2, {.threads = 1}, [&](const Execution& execution) {
    const Model model(net.graph, {.execution = execution});
    minimize(model, net.feeds, Sgd{.epochs = 1, .batch = 10});
    if (execution.workers->rank() == 0) Program(model, {net.logits}, {.training = true})(net.feeds);
    EXPECT_EQ(model.training_step(), 6);
    minimize(model, net.feeds, Lbfgs{.iterations = 2});
    EXPECT_EQ(model.training_step(), 7);
  });
}

TEST(RunIdentity, TellsPixelsFromPlainBytesAndIgnoresFeedsThatTheLossDoesNotRead) {
  const SmallNet net;
  const Model model(net.graph);
  const Tensor bytes = Tensor::full({53, 6}, 1, DType::uint8);
  const TrainOptions options{.resume = checkpoint_at(1, model, {{net.x, bytes}, {net.y, net.labels}}, Adam{})};
  const auto resume = [&](const Feeds& feeds) { return minimize(model, feeds, Adam{}, options); };
  EXPECT_EQ(resume({{net.y, net.labels}, {"unread", net.examples}, {net.x, bytes}}).resumed_at_step, 1);
  EXPECT_THAT(refusal([&] { resume({{net.x, bytes.as_pixels()}, {net.y, net.labels}}); }), HasSubstr("other data"));
}

TEST(RunIdentity, KnowsTheLossOfAModelThatWasSavedAndLoaded) {
  const SmallNet net(53, 0.2);
  const Model model(net.graph);
  const Archive checkpoint = checkpoint_at(2, model, net.feeds, Adam{});
  const TemporaryFolder folder;
  save(model, folder / "model.plait");
  const Model loaded = load(folder / "model.plait");
  minimize(loaded, net.feeds, Adam{}, {.resume = checkpoint});
  EXPECT_EQ(loaded.weights(), model.weights());
}

TEST(RunIdentity, ARunWithoutCheckpointsReadsOnlyTheRowsThatItTrainsOn) {
  // The second half of the data is unreadable memory, so hashing it would end this test with a fault.
  constexpr int64_t kHalf = 1 << 16;
  void* const memory = mmap(nullptr, 2 * kHalf, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  ASSERT_EQ(mprotect(memory, kHalf, PROT_READ), 0);
  Graph g;
  const Value x = g.input("x", {batch, 16});
  g.loss(mean(x * g.parameter("w", {16}, init::zeros)));
  const Feeds feeds = {{x, Tensor::view(memory, {2 * kHalf / 64, 16}, DType::float32)}};
  const auto stop = [](Progress& progress) { progress.stop(); };
  EXPECT_EQ(minimize(Model(g), feeds, Sgd{.sampling = Sampling::in_order}, {.on_step = stop}).steps, 1);
  munmap(memory, 2 * kHalf);
}

}  // namespace
}  // namespace plait
